"""What the cache asks of an encoder."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float32]


class Encoder(Protocol):
    """Turns text into unit vectors. Safe to call from several threads."""

    @property
    def identity(self) -> str:
        """Differs whenever the vectors would, so that two spaces are never mixed."""

    @property
    def has_fingerprint(self) -> bool:
        """Whether `fingerprint` is cheap. If not, it is the same vector as `encode` gives."""

    def fits(self, text: str) -> bool:
        """Whether the encoder reads all of the text."""

    def fingerprint(self, text: str) -> Vector:
        """A vector that takes microseconds and ignores word order."""

    def encode(self, texts: Sequence[str]) -> Vector:
        """One row for each text."""
