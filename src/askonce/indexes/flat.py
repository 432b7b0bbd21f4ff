"""Exact search in a small scope."""

from array import array
from collections.abc import Sequence
from typing import TypeAlias

import numkong
import numpy as np
from numpy.typing import NDArray

from askonce.indexes.base import Found

Row: TypeAlias = tuple[bytes, bytes, float]  # key, packed vector, expiry


class Flat:
    """Packed vectors end to end, scanned in int8. The caller does the locking.

    Made of plain containers, so that a scope of one entry costs a few hundred bytes.
    """

    __slots__ = ("_expiries", "_vectors", "keys", "width")

    def __init__(self, width: int) -> None:
        self.width = width
        self.keys: list[bytes] = []
        self._vectors = bytearray()
        self._expiries = array("d")

    def __len__(self) -> int:
        return len(self.keys)

    def append(self, key: bytes, vector: bytes, expires: float) -> None:
        """The key must be new."""
        self.keys.append(key)
        self._vectors += vector
        self._expiries.append(expires)

    def remove(self, keys: Sequence[bytes]) -> None:
        for key in keys:
            if key in self.keys:
                self._drop(self.keys.index(key))

    def expire(self, now: float) -> None:
        for place in reversed(range(len(self))):
            if self._expiries[place] <= now:
                self._drop(place)

    def _drop(self, place: int) -> None:
        """The last row takes its place."""
        width = self.width
        self.keys[place] = self.keys[-1]
        self._expiries[place] = self._expiries[-1]
        self._vectors[place * width : (place + 1) * width] = self._vectors[-width:]
        del self.keys[-1], self._expiries[-1], self._vectors[-width:]

    def search(self, packed: bytes, count: int) -> Found:
        rows = np.frombuffer(self._vectors, np.int8).reshape(-1, self.width)
        ranked = closest(rows, np.frombuffer(packed, np.int8), count)
        return [(self.keys[place], 1 - distance) for distance, place in ranked]

    def rows(self) -> list[Row]:
        vectors, width = bytes(self._vectors), self.width
        return [
            (key, vectors[place * width : (place + 1) * width], self._expiries[place])
            for place, key in enumerate(self.keys)
        ]


def closest(rows: NDArray[np.int8], query: NDArray[np.int8], count: int) -> list[tuple[float, int]]:
    """The cosine distances and places of the nearest rows, nearest first."""
    distances = np.asarray(numkong.cdist(query[None], rows, "angular"))[0]
    best = distances.argpartition(min(count, len(rows)) - 1)[:count]
    return sorted(zip(distances[best].tolist(), best.tolist(), strict=True))
