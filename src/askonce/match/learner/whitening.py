"""Rescales the encoder's vectors so that they show what decides an answer in one pool.

An encoder spends most of its dimensions on things that change no answer here, such as tone. Those
are the directions in which the members of one group differ, so they are shrunk, as in linear
discriminant analysis: a vector is centred, and divided by the root of the covariance within groups.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from askonce.encoders.base import Vector
from askonce.match.learner.profiles import SCALE, Rows
from askonce.match.tuning import TUNING


class Whitening(NamedTuple):
    """One pool's transform. Vectors come packed, as members keep them."""

    mean: Vector
    matrix: Vector

    @classmethod
    def fit(cls, groups: Iterable[Sequence[bytes]]) -> "Whitening":
        """From the vectors of each group's members."""
        vectors = [_unpack(group) for group in groups if group]
        deviations = np.concatenate([each - each.mean(0) for each in vectors])
        covariance = deviations.T @ deviations
        # With few members most directions are unseen, and must not be blown up.
        floor = TUNING.whitening_floor * (covariance.diagonal().mean() or 1.0)
        root = np.linalg.cholesky(covariance + floor * np.eye(len(covariance)))
        return cls(np.concatenate(vectors).mean(0), np.linalg.inv(root).T.astype(np.float32))

    def rows(self, vectors: Sequence[bytes]) -> Rows:
        """The whitened vectors. A missing one becomes zeros, which are near to nothing."""
        known = [at for at, vector in enumerate(vectors) if vector]
        rows = np.zeros((len(vectors), len(self.mean)), np.int8)
        if known:
            white = (_unpack([vectors[at] for at in known]) - self.mean) @ self.matrix
            lengths = np.linalg.norm(white, axis=1, keepdims=True)
            rows[known] = np.rint(white * SCALE / np.maximum(lengths, 1e-30)).clip(-127, 127)
        return rows


def _unpack(vectors: Sequence[bytes]) -> Vector:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32)
