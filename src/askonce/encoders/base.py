"""What the cache asks of an encoder."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from askonce.errors import EncoderError

Vector: TypeAlias = NDArray[np.float32]


class Encoder(Protocol):
    """Turns text into unit vectors. Safe to call from several threads."""

    @property
    def identity(self) -> str:
        """A name that differs whenever the vectors would, so that two spaces are never mixed."""

    @property
    def has_fingerprint(self) -> bool:
        """Whether `fingerprint` is cheap. If not, it is the same vector as `encode` gives."""

    def fits(self, text: str) -> bool:
        """Whether the encoder reads all of the text."""

    def fingerprint(self, text: str) -> Vector:
        """A vector that takes microseconds and ignores word order."""

    def encode(self, texts: Sequence[str]) -> Vector:
        """One row for each text."""


def unit_rows(vectors: ArrayLike, count: int) -> Vector:
    """What a user's encoder returned for `count` texts, checked and scaled to unit length."""
    rows = np.array(vectors, np.float64)
    if rows.ndim != 2 or len(rows) != count or not rows.size:
        raise EncoderError(f"the encoder returned shape {rows.shape} for {count} texts")
    if not np.isfinite(rows).all():
        raise EncoderError("the encoder returned a value that is not a finite number")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    # A zero vector stays one, and is similar to nothing.
    return (rows / np.where(lengths, lengths, 1)).astype(np.float32)
