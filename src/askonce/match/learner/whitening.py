"""Rescales the encoder's vectors so that they show what decides an answer in one pool.

An encoder spends most of its dimensions on things that change no answer here, such as tone. Those
are the directions in which the members of one group differ, so they are shrunk, as in linear
discriminant analysis: a vector is centred, and divided by the root of the covariance within groups.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np

from askonce.match.learner.profiles import quantize, stack
from askonce.match.tuning import TUNING


class Whitening:
    """One pool's transform. Vectors come and go packed, as members keep them."""

    def __init__(self, groups: Sequence[Sequence[bytes]]) -> None:
        """Fit it to the vectors of each group's members."""
        vectors = [stack(group).astype(np.float32) for group in groups if group]
        deviations = np.concatenate([each - each.mean(0) for each in vectors])
        covariance = deviations.T @ deviations
        # With few members most directions are unseen, and must not be blown up.
        floor = TUNING.whitening_floor * (covariance.diagonal().mean() or 1.0)
        root = np.linalg.cholesky(covariance + floor * np.eye(len(covariance)))
        self._mean = np.concatenate(vectors).mean(0)
        self._matrix = np.linalg.inv(root).astype(np.float32)
        self.size = self._matrix.nbytes
        self.of_member = cache(self.of)  # bounded, since a growing pool gets a new transform
        for vector in chain(*groups):  # so that no request waits for them
            self.of_member(vector)

    def of(self, vector: bytes) -> bytes:
        """The whitened vector. A missing one becomes zeros, which are near to nothing."""
        if not vector:
            return bytes(len(self._mean))
        return quantize(self._matrix @ (np.frombuffer(vector, np.int8) - self._mean)).tobytes()
