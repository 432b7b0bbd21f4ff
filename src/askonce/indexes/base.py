"""What the cache asks of a vector index."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from askonce.encoders.base import Vector

Neighbours: TypeAlias = list[tuple[bytes, float]]
PackedPoint: TypeAlias = tuple[bytes, bytes, float]  # key, packed vector, expiry


class Point(NamedTuple):
    """One entry's place in the index. Scope and key are 16 bytes each."""

    scope: bytes
    key: bytes
    vector: bytes  # from `pack`
    expires: float


class Index(Protocol):
    """Nearest neighbours within a scope. Safe to call from several threads.

    An index is derived data. The cache checks each key it returns against the store, so a stale
    key costs time and never a wrong answer. All vectors of one scope have the same length.
    Server-side indexes raise `StoreError` when they fail.
    """

    @property
    def shared(self) -> bool:
        """Whether all nodes see one index, which only an entry's writer then adds to."""

    def add(self, points: Sequence[Point]) -> None:
        """Add points, replacing any with the same scope and key."""

    def remove(self, scope: bytes, keys: Sequence[bytes]) -> None:
        """Forget the keys; unknown ones are ignored."""

    def holds(self, scope: bytes) -> bool:
        """Whether the scope may have points. False spares the caller an encoding."""

    def search(self, scope: bytes, vector: Vector, count: int) -> Neighbours:
        """Up to `count` keys with their cosine to a unit vector, most similar first."""

    def expire(self, now: float) -> None:
        """Drop the points whose time has passed."""

    def clear(self) -> None: ...

    def close(self) -> None: ...


def by_scope(points: Sequence[Point]) -> dict[bytes, list[Point]]:
    """Group points by scope. Of several with one key, only the last is kept."""
    scopes: dict[bytes, list[Point]] = {}
    for point in {point[:2]: point for point in points}.values():
        scopes.setdefault(point.scope, []).append(point)
    return scopes


def pack(vector: Vector) -> bytes:
    """A vector's direction in one byte a dimension."""
    scale = 127 / (float(np.abs(vector).max()) or 1.0)
    packed: bytes = np.rint(vector * scale).astype(np.int8).tobytes()
    return packed


def unpack(packed: bytes) -> Vector:
    vector = np.frombuffer(packed, np.int8).astype(np.float32)
    vector /= float(np.linalg.norm(vector)) or 1.0
    return vector
