"""The index that each process keeps for itself.

New points go to their scope's flat list, where a scan finds them at once. When that list grows
long, a background thread moves its rows into the scope's HNSW graph. So a large import, or a start
without a snapshot, takes linear time, and searches are merely slower until the graph has caught up.
"""

import logging
import threading
import time
from array import array
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import numkong
import numpy as np
from numpy.typing import NDArray

from askonce.encoders.base import Vector
from askonce.encoders.native import native_call, no_fork
from askonce.errors import EncoderError
from askonce.indexes.base import Neighbours, PackedPoint, Point, by_scope, pack

if TYPE_CHECKING:
    from askonce.indexes.graph import HnswGraph
    from askonce.indexes.snapshot import SavedPart

# About here, a scan takes as long as a walk of the graph.
LARGEST_FLAT = 2048
# usearch holds the interpreter's lock while it saves: about 50 ms for this many bytes of vectors.
LARGEST_QUICK_SAVE = 25 * 2**20
_ROWS_IN_A_MOVE = 64
# Building a graph would slow a bulk load down, so it waits for a search or for this long a lull.
_LULL_SECONDS = 0.5
# A graph this many times larger than its contents is rebuilt: walks still pass its dead nodes.
_TOO_EMPTY = 8
_LONGEST_WITHOUT_DICT = 16

_log = logging.getLogger("askonce.index")


class Flat:
    """Packed vectors end to end, scanned in int8. The caller does the locking.

    Made of plain containers, so that a scope of one entry costs a few hundred bytes.
    """

    __slots__ = ("_places", "expiries", "keys", "vectors", "width")

    def __init__(self, width: int) -> None:
        self.width = width
        self.keys: list[bytes] = []
        self.vectors = bytearray()
        self.expiries = array("d")
        self._places: dict[bytes, int] | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def add(self, key: bytes, vector: bytes, expires: float) -> None:
        self.remove(key)
        if self._places is not None:
            self._places[key] = len(self)
        self.keys.append(key)
        self.vectors += vector
        self.expiries.append(expires)

    def remove(self, key: bytes) -> bool:
        """Whether the key was there. The last row takes its place."""
        keys, width = self.keys, self.width
        if self._places is None and len(keys) > _LONGEST_WITHOUT_DICT:
            self._places = {key: place for place, key in enumerate(keys)}
        if key not in (self._places or keys):
            return False
        if self._places:
            place = self._places[keys[-1]] = self._places[key]
            del self._places[key]
        else:
            place = keys.index(key)
        keys[place], self.expiries[place] = keys[-1], self.expiries[-1]
        self.vectors[place * width : (place + 1) * width] = self.vectors[-width:]
        del keys[-1], self.expiries[-1], self.vectors[-width:]
        if not keys:
            self._places = None  # a dict never shrinks
        return True

    def expired(self, now: float) -> list[bytes]:
        return [self.keys[at] for at in np.flatnonzero(np.frombuffer(self.expiries) <= now)]

    def search(self, packed: bytes, count: int) -> Neighbours:
        rows = np.frombuffer(self.vectors, np.int8).reshape(-1, self.width)
        ranked = closest(rows, np.frombuffer(packed, np.int8), count)
        return [(self.keys[place], 1 - distance) for distance, place in ranked]

    def last_rows(self, count: int) -> list[PackedPoint]:
        width = self.width
        return [
            (self.keys[at], bytes(self.vectors[at * width : (at + 1) * width]), self.expiries[at])
            for at in range(len(self))[-count:]
        ]


def closest(rows: NDArray[np.int8], query: NDArray[np.int8], count: int) -> list[tuple[float, int]]:
    """The cosine distances and places of the nearest rows, nearest first."""
    distances = np.asarray(numkong.cdist(query[None], rows, "angular"))[0]
    best = distances.argpartition(min(count, len(rows)) - 1)[:count]
    return sorted(zip(distances[best].tolist(), best.tolist(), strict=True))


class LocalIndex:
    """A flat list for each scope, and a graph beside it if the scope is large.

    `_lock` guards the flat lists, and is held only briefly; a graph has a lock of its own.
    `_writing` lines up the long jobs, which `search` and `remove` never queue behind.
    """

    shared = False

    def __init__(self) -> None:
        self.unsaved = 0  # points added, or moved into a graph, since the last snapshot
        self._flats: dict[bytes, Flat] = {}
        self._graphs: dict[bytes, HnswGraph] = {}
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._backlog: set[bytes] = set()  # scopes whose flat list is to move into their graph
        self._builder: threading.Thread | None = None
        self._last_add = self._last_search = -_LULL_SECONDS

    def __len__(self) -> int:
        with self._writing:
            return sum(map(len, self._flats.values())) + sum(map(len, self._graphs.values()))

    def holds(self, scope: bytes) -> bool:
        return bool(self._flats.get(scope) or self._graphs.get(scope))

    def search(self, scope: bytes, vector: Vector, count: int) -> Neighbours:
        packed = pack(vector)
        self._last_search = time.monotonic()
        # The flat list first, so that a row on its way to the graph is seen at least once.
        with self._lock:
            flat, graph = self._flats.get(scope), self._graphs.get(scope)
            if flat is None or flat.width != len(packed) or count < 1 or not packed.strip(b"\0"):
                return []
            found = flat.search(packed, count) if flat else []
        if not graph:
            return found
        both = dict(graph.search(packed, count) + found)
        return sorted(both.items(), key=lambda pair: -pair[1])[:count]

    def add(self, points: Sequence[Point]) -> None:
        self._last_add = time.monotonic()
        with self._writing:
            for scope, group in by_scope(points).items():
                width = len(group[-1].vector)
                self._add(scope, width, [p[1:] for p in group if len(p.vector) == width])

    def _add(self, scope: bytes, width: int, rows: list[PackedPoint]) -> None:
        graph = self._graphs.get(scope)
        if graph is not None and graph.width == width:
            rows = [row for row in rows if not graph.has(row)]
            graph.remove([row[0] for row in rows])
        with self._lock:
            flat = self._flats.get(scope)
            if flat is None or flat.width != width:
                flat = self._flats[scope] = Flat(width)
                self._graphs.pop(scope, None)
            for row in rows:
                flat.add(*row)
        self.unsaved += len(rows)
        self._plan_building(scope, flat)

    def _plan_building(self, scope: bytes, flat: Flat) -> None:
        if len(flat) > (_ROWS_IN_A_MOVE if scope in self._graphs else LARGEST_FLAT):
            self._backlog.add(scope)
            if self._builder is None:
                builder = threading.Thread(target=self._build, name="askonce-graph", daemon=True)
                with suppress(RuntimeError):  # the interpreter is exiting
                    builder.start()
                    self._builder = builder

    def _build(self) -> None:
        with suppress(EncoderError):  # the interpreter is exiting
            while True:
                with self._writing:
                    if not self._backlog:
                        self._builder = None
                        return
                    lull_began = time.monotonic() - _LULL_SECONDS
                    if may_build := self._last_add < lull_began or self._last_search > lull_began:
                        self._move_rows(next(iter(self._backlog)))
                time.sleep(0 if may_build else 0.05)  # lets a waiting writer have the lock

    def _move_rows(self, scope: bytes) -> None:
        with self._lock:
            flat = self._flats.get(scope)
            if not flat:
                self._backlog.discard(scope)
                return
            rows = flat.last_rows(_ROWS_IN_A_MOVE)
        if scope not in self._graphs:
            self._graphs[scope] = _graph_type()(flat.width)
        self._graphs[scope].add(rows)
        with self._lock:
            removed_meanwhile = [key for key, _, _ in reversed(rows) if not flat.remove(key)]
        self._graphs[scope].remove(removed_meanwhile)
        self.unsaved += len(rows)

    def wait_for_graphs(self) -> None:
        """Return once every large scope has its graph, and so is searched at full speed."""
        self._last_add = -_LULL_SECONDS
        if builder := self._builder:
            builder.join()

    def remove(self, scope: bytes, keys: Sequence[bytes]) -> None:
        for key in keys:
            with self._lock:
                if flat := self._flats.get(scope):
                    flat.remove(key)
        if graph := self._graphs.get(scope):
            graph.remove(keys)

    def retain(self, keys: Container[bytes]) -> None:
        """Remove every other key. With `add`, this brings an old snapshot up to date."""
        with self._writing:
            for scope, flat in self._flats.items():
                held = flat.keys + (graph.keys if (graph := self._graphs.get(scope)) else [])
                self.remove(scope, [key for key in held if key not in keys])

    def expire(self, now: float) -> None:
        with self._writing:
            for scope in list(self._flats):
                with self._lock:
                    expired = self._flats[scope].expired(now)
                self.remove(scope, expired)
                if (graph := self._graphs.get(scope)) is not None:
                    graph.expire(now)
                    if len(graph) * _TOO_EMPTY < graph.capacity:
                        rows = graph.rows()
                        del self._graphs[scope]
                        self._add(scope, graph.width, rows)
                if not self.holds(scope):
                    del self._flats[scope]
                    self._graphs.pop(scope, None)

    def clear(self) -> None:
        with self._writing, self._lock:
            self._flats, self._graphs, self._backlog = {}, {}, set()

    def close(self) -> None:
        self.clear()

    def save(self, folder: Path, note: bytes, *, may_pause: bool = True) -> None:
        """Replace the folder's snapshot, unless another process is doing so just now.

        Without `may_pause`, an index with a scope too large to save unnoticed is not saved.
        """
        from askonce.indexes import snapshot

        with self._writing:
            parts: list[Flat | HnswGraph | None] = [
                *self._graphs.values(),
                *map(self._flats.get, self._backlog),
            ]
            if may_pause or all(len(p) * p.width <= LARGEST_QUICK_SAVE for p in parts if p):
                self.unsaved = 0
                snapshot.write(folder, note, self._saved_parts)

    def _saved_parts(self, scratch: Path) -> "Iterator[SavedPart]":
        from askonce.indexes.snapshot import SavedPart

        for scope, flat in self._flats.items():
            with self._lock:
                copies = flat.keys.copy(), flat.expiries.tobytes(), bytes(flat.vectors)
            yield SavedPart(scope, flat.width, *copies)
        for scope, graph in self._graphs.items():
            keys, expiries = graph.save(scratch)
            yield SavedPart(scope, graph.width, keys, expiries, graph_size=scratch.stat().st_size)

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, bytes] | None:
        """The saved index and its note; None if there is none that can be used."""
        from askonce.indexes import snapshot

        index = cls()
        try:
            note, parts = snapshot.read(folder)
            for part, links in parts:
                index._restore(part, links)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RuntimeError, msgspec.DecodeError) as error:
            _log.warning("The index snapshot is unusable and will be rebuilt: %s", error)
            return None
        with index._writing:
            for scope, flat in index._flats.items():
                index._plan_building(scope, flat)
        return index, note

    def _restore(self, part: "SavedPart", links: memoryview) -> None:
        if links:
            graph = _graph_type().restore(part.width, links, part.keys, part.expiries)
            self._graphs[part.scope] = graph
        else:
            flat = self._flats[part.scope] = Flat(part.width)
            flat.keys, flat.vectors = part.keys, bytearray(part.vectors)
            flat.expiries.frombytes(part.expiries)


def _graph_type() -> "type[HnswGraph]":
    """Imported on first need, which most caches never have."""
    with no_fork, native_call:
        from askonce.indexes.graph import HnswGraph

    return HnswGraph
