"""How alike answers are, by the word statistics of their own pool.

An answer becomes a row: its words weighted by their rarity in the pool, beside the encoder's
fingerprint, less the pool's mean row. That removes a bot's boilerplate. One pair's cosine is still
weak evidence, so an answer is compared with the sum of a group's rows.

A cosine means nothing by itself: one origin repeats itself word for word, and another shares a
fifth of its words between two replies to one question. So each figure is relative to the *self
likeness*, the usual cosine between this origin's answers to (nearly) the same question. Where every
question has its own answer, a topic's answers fall well short of it, and form no group.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.encoders.base import Vector
from askonce.match.judge.sketch import CONTENT_TERMS, Sketch, content_of
from askonce.match.tuning import TUNING

_PLACES, _MEANING_PLACES = 1024, 256
# A little above GPT-4 against itself. It is assumed until the origin has been seen to differ.
_PRIOR_SELF_LIKENESS = (0.8, 0.8)
_SELF_SAMPLES = 64  # whose median is then within a tenth
_AMBIGUITY_WINDOW = 200  # answers
_FIRST_ANSWERS = 8


class Centroid(NamedTuple):
    """The sum of some answers' rows."""

    total: Vector
    size: int
    epoch: int  # of the statistics that the rows were weighed by


_EMPTY = Centroid(np.zeros(_PLACES + _MEANING_PLACES, np.float32), 0, -1)


@dataclass(slots=True)
class Answers:
    """The answers of one group, oldest first. Only the learner's thread may replace them."""

    sketches: tuple[Sketch, ...] = ()
    centroid: Centroid = _EMPTY  # as last computed
    summed: tuple[Sketch, ...] = ()  # into that


class Fit(NamedTuple):
    """How an answer suits a group. Both figures are about 1 for a member, and 0 for a stranger."""

    score: float  # comparable between groups
    typicality: float  # against how alike the group's own answers are


class Statistics:
    """One pool's word weights and mean row, and how much its origin differs from itself."""

    def __init__(self) -> None:
        self.epoch = 0
        self.self_likeness = median(_PRIOR_SELF_LIKENESS)
        self.ambiguity = TUNING.prior_ambiguity  # the share of answers that suit two groups alike
        self._samples = deque(_PRIOR_SELF_LIKENESS, _SELF_SAMPLES)
        self._rarity: Vector | None = None
        self._mean: Vector | None = None

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        return 1000 if self._rarity is None else self._rarity.nbytes + 8 * _PLACES

    def observe(self, likeness: float) -> None:
        """Count the cosine between two answers to (nearly) the same question."""
        self._samples.append(likeness)
        self.self_likeness = max(median(self._samples), TUNING.least_self_likeness)

    def observe_placing(self, ambiguous: bool) -> None:
        """Count an answer that suited a group, and whether it suited another about as well."""
        self.ambiguity += (ambiguous - self.ambiguity) / _AMBIGUITY_WINDOW

    def refresh(self, sample: Sequence[Sketch]) -> None:
        """Weigh words anew, by a sample in which no one answer or group prevails."""
        count = len(sample) + TUNING.prior_answers
        codes = _codes("".join(["".join(content_of(sketch.terms)) for sketch in sample]))
        rarity = np.log(count / (np.bincount(codes, minlength=CONTENT_TERMS) + 0.5))
        self._rarity, self._mean = rarity.astype(np.float16), None
        self._mean = self.rows(sample).sum(0) / count
        self.epoch += 1

    def rows(self, sketches: Sequence[Sketch]) -> Vector:
        """Each answer as a vector of length 1. A dozen together cost as much as three alone."""
        codes = _codes("".join([each.terms for each in sketches]))
        owners = np.arange(len(sketches)).repeat([len(each.terms) for each in sketches])
        uses = (owners * CONTENT_TERMS + codes)[codes < CONTENT_TERMS]
        uses, counts = np.unique(uses, return_counts=True)
        owners, terms = np.divmod(uses, CONTENT_TERMS)
        weights = 1 + np.log(counts)
        if self._rarity is not None:
            weights *= self._rarity[terms]
        # Half of the words count against their twins, so that collisions cancel out.
        weights[terms >= CONTENT_TERMS // 2] *= -1
        words = np.bincount(owners * _PLACES + terms % _PLACES, weights, len(sketches) * _PLACES)
        vectors = (each.vector[:_MEANING_PLACES].ljust(_MEANING_PLACES, b"\0") for each in sketches)
        meanings = np.frombuffer(b"".join(vectors), np.int8).reshape(-1, _MEANING_PLACES)
        scale = math.sqrt(TUNING.meaning_share / (1 - TUNING.meaning_share))
        rows = _unit(np.hstack([_unit(words.reshape(-1, _PLACES)), scale * _unit(meanings)]))
        return rows if self._mean is None else _unit(rows - self._mean)

    def centroids(self, groups: Sequence[Answers]) -> list[Centroid]:
        """The sum of each group's rows. A group keeps it, unless it has only one answer."""
        changes = [Counter[Sketch]() for _ in groups]
        for group, change in zip(groups, changes, strict=True):
            if group.centroid.epoch != self.epoch:
                group.centroid, group.summed = _EMPTY, ()
            if group.summed is not group.sketches:
                change.update(group.sketches)
                change.subtract(group.summed)
        changed = list({each for change in changes for each, step in change.items() if step})
        rows, made = dict(zip(changed, self.rows(changed), strict=True)), []
        for group, change in zip(groups, changes, strict=True):
            steps = (step * rows[each] for each, step in change.items() if step)
            made.append(Centroid(sum(steps, group.centroid.total), len(group.sketches), self.epoch))
            if len(group.sketches) > 1:
                group.centroid, group.summed = made[-1], group.sketches
        return made

    def fit(self, row: Vector, group: Centroid) -> Fit:
        """How the answer with this row suits a group."""
        # Half a stranger is added, since of many small groups some fit by chance.
        likeness = float(row.dot(group.total)) / (group.size + 0.5)
        cohesion, usual = self._cohesion(group), TUNING.cohesion * self.self_likeness
        return Fit(likeness / math.sqrt(cohesion * usual), likeness / cohesion)

    def correlation(self, one: Centroid, other: Centroid) -> float:
        """The cosine that two groups' centres would have without the noise of wording."""
        between = float(one.total.dot(other.total)) / (one.size * other.size)
        return between / math.sqrt(self._cohesion(one) * self._cohesion(other))

    def kinship(self, one: Answers, other: Answers) -> float:
        """The correlation of two groups' first answers. Any thread may ask."""
        firsts = one.sketches[:_FIRST_ANSWERS], other.sketches[:_FIRST_ANSWERS]
        if not all(each and each[0].core for each in firsts):
            return 0
        return self.correlation(*(_centroid(self, self.epoch, each) for each in firsts))

    def _cohesion(self, group: Centroid) -> float:
        """The mean cosine between the group's answers."""
        usual, pairs = TUNING.cohesion * self.self_likeness, group.size * (group.size - 1) / 2
        summed = (float(group.total.dot(group.total)) - group.size) / 2
        leaning = (summed + TUNING.prior_pairs * usual) / (pairs + TUNING.prior_pairs)
        return max(leaning, TUNING.least_cohesion * usual)


@lru_cache(512)
def _centroid(statistics: Statistics, epoch: int, sketches: tuple[Sketch, ...]) -> Centroid:
    return Centroid(statistics.rows(sketches).sum(0), len(sketches), epoch)


def _unit(rows: NDArray[np.generic]) -> Vector:
    scaled = rows.astype(np.float32)
    scaled /= np.maximum(np.sqrt(np.einsum("ij,ij->i", scaled, scaled)), 1e-30)[:, None]
    return scaled


def _codes(terms: str) -> NDArray[np.uint16]:
    return np.frombuffer(terms.encode("utf-16-le"), "<u2")
