"""The index that each process keeps for itself."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from askonce.encoders.base import Vector
from askonce.encoders.native import native_call, no_fork
from askonce.indexes.base import Found, Point, by_scope, pack
from askonce.indexes.flat import Flat, Row

if TYPE_CHECKING:
    from askonce.indexes.graph import Graph
    from askonce.indexes.snapshot import Writer

# About here, a scan takes as long as a walk of the graph.
LARGEST_FLAT = 2048
# A graph this many times larger than its contents is rebuilt: walks still pass its dead nodes.
_TOO_EMPTY = 8

_log = logging.getLogger("askonce.index")


class _SavedGraph(msgspec.Struct, array_like=True):
    width: int
    keys: list[bytes]
    expiries: bytes
    section: tuple[int, int]


class _Table(msgspec.Struct):
    note: bytes
    flats: dict[bytes, list[Row]] = {}
    graphs: dict[bytes, _SavedGraph] = {}


class LocalIndex:
    """Each scope is scanned while it is small, and gets an HNSW graph once it is large.

    `_lock` guards the scopes and every flat one, and is held only briefly; a graph has its own.
    `_writing` lines up the long jobs, which `search` and `remove` never queue behind.
    """

    shared = False

    def __init__(self) -> None:
        self._scopes: dict[bytes, Flat | Graph] = {}
        self._lock = threading.Lock()
        self._writing = threading.Lock()

    def __len__(self) -> int:
        return sum(len(part) for _, part in self._parts())

    def holds(self, scope: bytes) -> bool:
        return bool(self._scopes.get(scope))

    def search(self, scope: bytes, vector: Vector, count: int) -> Found:
        packed = pack(vector)
        with self._lock:
            part = self._scopes.get(scope)
            if not part or part.width != len(packed) or count < 1 or not packed.strip(b"\0"):
                return []
            if isinstance(part, Flat):
                return part.search(packed, count)
        return part.search(packed, count)

    def add(self, points: Sequence[Point]) -> None:
        with self._writing:
            for scope, group in by_scope(points).items():
                width = len(group[-1].vector)
                self._add(scope, width, [p[1:] for p in group if len(p.vector) == width])

    def _add(self, scope: bytes, width: int, rows: list[Row]) -> None:
        for place, row in enumerate(rows):
            with self._lock:
                part = self._scopes.get(scope)
                if part is None or part.width != width:
                    part = self._scopes[scope] = Flat(width)
                if isinstance(part, Flat):
                    part.remove(row[:1])
                    part.append(*row)
            if not isinstance(part, Flat):
                part.add(rows[place:])
                return
            if len(part) > LARGEST_FLAT:
                with self._lock:
                    held = part.rows()
                self._replace(scope, part, _graph(width, held))

    def _replace(self, scope: bytes, old: "Flat | Graph", new: "Flat | Graph") -> None:
        """`old` served while `new` was built from it. It can only have lost keys since."""
        with self._lock:
            new.remove(list(set(new.keys).difference(old.keys)))
            self._scopes[scope] = new
            self._drop_if_empty(scope)

    def remove(self, scope: bytes, keys: Sequence[bytes]) -> None:
        with self._lock:
            part = self._scopes.get(scope)
            if isinstance(part, Flat):
                part.remove(keys)
                self._drop_if_empty(scope)
                return
        if part is not None:
            part.remove(keys)

    def expire(self, now: float) -> None:
        with self._writing:
            for scope, part in self._parts():
                if isinstance(part, Flat):
                    with self._lock:
                        part.expire(now)
                        self._drop_if_empty(scope)
                    continue
                part.expire(now)
                if len(part) * _TOO_EMPTY < part.capacity:
                    build = _graph if len(part) > LARGEST_FLAT else _flat
                    self._replace(scope, part, build(part.width, part.rows()))

    def clear(self) -> None:
        with self._writing, self._lock:
            self._scopes = {}

    def close(self) -> None:
        self.clear()

    def _parts(self) -> "list[tuple[bytes, Flat | Graph]]":
        with self._lock:
            return list(self._scopes.items())

    def _drop_if_empty(self, scope: bytes) -> None:
        if not self._scopes.get(scope):
            self._scopes.pop(scope, None)

    def save(self, folder: Path, note: bytes) -> None:
        """Replace the folder's snapshot, unless another process is doing so just now."""
        from askonce.indexes import snapshot

        with self._writing:
            snapshot.write(folder, lambda writer: self._fill(writer, _Table(note)))

    def _fill(self, writer: "Writer", table: _Table) -> bytes:
        for scope, part in self._parts():
            if isinstance(part, Flat):
                with self._lock:
                    if part:
                        table.flats[scope] = part.rows()
            else:
                keys, expiries = part.save(writer.scratch)
                table.graphs[scope] = _SavedGraph(part.width, keys, expiries, writer.take_scratch())
        return msgspec.msgpack.encode(table)

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, bytes] | None:
        """The saved index and its note; None if there is none that can be used."""
        try:
            return cls._load(folder)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RuntimeError, msgspec.DecodeError) as error:
            _log.warning("The index snapshot is unusable and will be rebuilt: %s", error)
            return None

    @classmethod
    def _load(cls, folder: Path) -> tuple[Self, bytes]:
        from askonce.indexes import snapshot

        sections, packed_table = snapshot.read(folder)
        table = msgspec.msgpack.decode(packed_table, type=_Table)
        index = cls()
        for scope, rows in table.flats.items():
            index._scopes[scope] = _flat(len(rows[0][1]), rows)
        for scope, saved in table.graphs.items():
            section = sections[slice(*saved.section)]
            graph = _graph_type().restore(saved.width, section, saved.keys, saved.expiries)
            index._scopes[scope] = graph
        return index, table.note


def _flat(width: int, rows: list[Row]) -> Flat:
    flat = Flat(width)
    for row in rows:
        flat.append(*row)
    return flat


def _graph(width: int, rows: list[Row]) -> "Graph":
    graph = _graph_type()(width)
    graph.add(rows)
    return graph


def _graph_type() -> "type[Graph]":
    """Imported on first need, which most caches never have."""
    with no_fork, native_call:
        from askonce.indexes.graph import Graph

    return Graph
