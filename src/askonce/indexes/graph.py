"""Approximate search in a large scope: HNSW over int8 vectors."""

import math
import threading
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

# On Linux, importing onnxruntime (1.32) after usearch (2.26) crashes the interpreter.
import askonce.encoders.runtime  # noqa: F401

# isort: split
import usearch.index

from askonce.encoders.native import native_call
from askonce.indexes.base import Neighbours, PackedPoint

T = TypeVar("T")

_LINKS = 24
_BREADTH_OF_ADD = 96
_NARROW, _WIDEST = 32, 256
_NEAR_ENOUGH = 0.8
_CHANGES_IN_A_TURN = 8
_FREE = b""


class _FairLock:
    """A lock that goes to whoever is waiting, even if a writer's loop asks for it again at once."""

    def __init__(self) -> None:
        self._gate, self._lock = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._gate:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class HnswGraph:
    """A usearch graph. Each key has a numbered slot in it, and freed slots are used again.

    A search is narrow at first. A walk that strays into the wrong cluster ends on a poor match,
    so only a poor match is searched for again, the wider the larger the graph. That request is
    likely to be a miss, where the extra time matters least.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self._hnsw = usearch.index.Index(
            ndim=width,
            metric="cos",
            dtype="i8",
            connectivity=_LINKS,
            expansion_add=_BREADTH_OF_ADD,
            expansion_search=_NARROW,
        )
        self._lock = _FairLock()
        self._slots: dict[bytes, int] = {}
        self._keys: list[bytes] = []
        self._expiries = array("d")
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def capacity(self) -> int:
        return len(self._keys)

    @property
    def keys(self) -> list[bytes]:
        with self._lock:
            return list(self._slots)

    def has(self, row: PackedPoint) -> bool:
        """Whether the graph holds this very row."""
        key, vector, expires = row
        slot = self._slots.get(key)
        if slot is None or self._expiries[slot] != expires:
            return False
        with self._lock, native_call:
            return np.asarray(self._hnsw[slot]).tobytes() == vector

    def add(self, rows: Sequence[PackedPoint]) -> None:
        """Add rows, whose keys must differ, in place of any with the same keys."""
        for some in _in_turns(rows):
            vectors = np.frombuffer(b"".join(row[1] for row in some), np.int8)
            with self._lock, native_call:
                self._release([row[0] for row in some])
                slots = np.array([self._claim(key, expires) for key, _, expires in some], np.uint64)
                self._hnsw.add(slots, vectors.reshape(-1, self.width), threads=1)

    def remove(self, keys: Sequence[bytes]) -> None:
        for some in _in_turns([key for key in keys if key in self._slots]):
            with self._lock, native_call:
                self._release(some)

    def expire(self, now: float) -> None:
        with self._lock:
            due = np.flatnonzero(np.frombuffer(self._expiries) <= now).tolist()
            keys = [self._keys[slot] for slot in due]
        self.remove(keys)

    def _claim(self, key: bytes, expires: float) -> int:
        if not self._free:
            self._free.append(len(self._keys))
            self._keys.append(_FREE)
            self._expiries.append(math.inf)
        slot = self._slots[key] = self._free.pop()
        self._keys[slot], self._expiries[slot] = key, expires
        return slot

    def _release(self, keys: Sequence[bytes]) -> None:
        for key in keys:
            if (slot := self._slots.pop(key, None)) is not None:
                self._hnsw.remove(slot, threads=1)
                self._keys[slot], self._expiries[slot] = _FREE, math.inf
                self._free.append(slot)

    def search(self, packed: bytes, count: int) -> Neighbours:
        query = np.frombuffer(packed, np.int8)
        with self._lock, native_call:
            found = self._hnsw.search(query, count, threads=1)
            if not len(found) or 1 - found.distances[0] < _NEAR_ENOUGH:
                wide = min(math.isqrt(self.capacity // 2), _WIDEST)
                # usearch looks at least as widely as the number of results asked for.
                found = self._hnsw.search(query, max(count, wide), threads=1)
            slots, distances = found.keys[:count].tolist(), found.distances[:count].tolist()
            return [(self._keys[slot], 1 - far) for slot, far in zip(slots, distances, strict=True)]

    def rows(self) -> list[PackedPoint]:
        rows: list[PackedPoint] = []
        for some in _in_turns(self.keys):
            with self._lock, native_call:
                slots = [self._slots[key] for key in some if key in self._slots]
                rows += [
                    (self._keys[slot], np.asarray(self._hnsw[slot]).tobytes(), self._expiries[slot])
                    for slot in slots
                ]
        return rows

    def save(self, path: Path) -> tuple[list[bytes], bytes]:
        """Write the links and vectors to `path`; return the rest of what `restore` needs."""
        with self._lock, native_call:
            self._hnsw.save(path)
            return self._keys.copy(), self._expiries.tobytes()

    @classmethod
    def restore(cls, width: int, saved: memoryview, keys: list[bytes], expiries: bytes) -> Self:
        graph = cls(width)
        with native_call:
            graph._hnsw.load(saved)
        graph._keys = keys
        graph._expiries.frombytes(expiries)
        graph._slots = {key: slot for slot, key in enumerate(keys) if key}
        graph._free = [slot for slot, key in enumerate(keys) if not key]
        return graph


def _in_turns(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Yield a few items at a time, so that searches get the lock in between."""
    for start in range(0, len(items), _CHANGES_IN_A_TURN):
        yield items[start : start + _CHANGES_IN_A_TURN]
