"""Which group a question belongs to, and the figures that say how surely.

The nearest members of the nearest groups vote. Their weights come from a kernel ridge regression
over just those members: the mix of them that best rebuilds the question. Unlike a count of
neighbours, that discounts what the rival groups have in common, and members that repeat each other.
It is as sharp as a trained classifier, yet adding a member costs no training. What the regression
cannot rebuild is the question's novelty.

Word counts over whole groups give a second opinion, and the transformer a third, on demand.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.profiles import TO_COSINE, Profile, Rows, products

DEEP_FEATURES = 5
_RIVALS = 6
_VOTERS = 36
_SHARPNESS = 1.5  # of the kernel, per unit of cosine
_RIDGE = 0.1
# The kernel is exp(_SHARPNESS * (cosine - 1)). Leaving out its constant factor spares a step.
_FACTOR = math.exp(_SHARPNESS)
_RIDGES = np.eye(_VOTERS) * (_RIDGE * _FACTOR)
_PRIOR_MEMBERS = 2  # how far a group's word counts lean on the pool's
_LEAST_SCORE = 0.2
_CLEAR_LEAD = 0.45


class _Vote(NamedTuple):
    scores: list[float]  # for each group
    closest: list[float]  # for each group, the cosine of its closest member
    novelty: float
    nearness: list[float]  # for each member


class Ranking:
    """The best group for a question. Make it under the pool's lock; its methods need none."""

    def __init__(self, groups: Groups, near: list[tuple[Group, float]], profile: Profile) -> None:
        shortlist = [group for group, _ in near]
        self._ends = list(accumulate([len(group.seats) for group in shortlist]))
        self._deep = [group.deep for group in shortlist]
        vote = self._vote(profile.row, np.concatenate([group.rows for group in shortlist]))
        order = sorted(range(len(near)), key=vote.scores.__getitem__, reverse=True)
        self._best = best = order[0]
        self.group = group = shortlist[best]
        self._seats = group.seats
        size, end = len(group.seats), self._ends[best]
        self._nearness = vote.nearness[end - size : end]
        self.unmet = unmet = [word for word in profile.words if word not in group.counts]
        self.score, rival = _against(vote.scores, best)
        self.clear = self.score - rival >= _CLEAR_LEAD
        self.features = [
            self.score,
            rival,
            vote.novelty,
            math.log(size),
            1 / size,
            *_against(vote.closest, best),
            *_against([score for _, score in near], best),
            math.log((group.failures + 0.5) / (group.trials + 2)),
            math.log1p(group.failures + group.losses),
            *_word_features(groups, group, [shortlist[i] for i in order[1:3]], profile, unmet),
        ]

    def deep_features(self, row: Rows) -> list[float]:
        if not len(row):
            return [0.0] * DEEP_FEATURES
        vote = self._vote(row, np.concatenate(self._deep))
        best = self._best
        return [*_against(vote.scores, best), *_against(vote.closest, best), vote.novelty]

    def wordings(self, scope: bytes) -> Iterator[bytes]:
        """Those of the group's entries in the scope, closest first."""
        places = sorted(range(len(self._seats)), key=self._nearness.__getitem__, reverse=True)
        return (seat.wording for place in places if (seat := self._seats[place]).scope == scope)

    def _vote(self, row: Rows, rows: Rows) -> _Vote:
        # The first call of each NumPy function in a request costs more than a short loop does.
        similar = products(row[None], rows)[0]
        count, ends = min(_VOTERS, len(rows)), self._ends
        voters = similar.argpartition(-count)[-count:]
        chosen, towards = rows.take(voters, 0), _kernel(similar.take(voters))
        among = _kernel(products(chosen, chosen)) + _RIDGES[:count, :count]
        weights = np.linalg.solve(among, towards)
        scores, nearness = [0.0] * len(ends), similar.tolist()
        for voter, weight in zip(voters.tolist(), weights.tolist(), strict=True):
            scores[bisect(ends, voter)] += weight
        closest = [max(nearness[start:end]) * TO_COSINE for start, end in pairwise([0, *ends])]
        return _Vote(scores, closest, 1 - float(weights.dot(towards)) / _FACTOR, nearness)


def rank(groups: Groups, profile: Profile, scope: bytes) -> Ranking | None:
    """None if no group has a real claim."""
    near = groups.near(profile.row, scope, _RIVALS)
    ranking = Ranking(groups, near, profile) if near else None
    return ranking if ranking and ranking.score >= _LEAST_SCORE else None


def _kernel(similar: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.exp(similar * (_SHARPNESS * TO_COSINE))


def _against(values: list[float], best: int) -> tuple[float, float]:
    """The best group's value, and the highest of the others."""
    return values[best], max(values[:best] + values[best + 1 :], default=0.0)


def _word_features(
    groups: Groups, group: Group, rivals: list[Group], profile: Profile, unmet: list[int]
) -> list[float]:
    words, total = profile.words, len(groups.seated)
    everywhere = {word: groups.counts.get(word, 0) for word in words}
    usual = [(word, (count + 0.5) / (total + 1)) for word, count in everywhere.items()]

    def affinity(other: Group) -> float:
        """How much likelier the words are in this group than in the pool, as in naive Bayes."""
        count, size, odds = other.counts.get, len(other.seats) + _PRIOR_MEMBERS, 0.0
        for word, share in usual:
            odds += math.log((count(word, 0) / share + _PRIOR_MEMBERS) / size)
        return odds / math.sqrt(len(words) or 1)

    def ownership(other: Group, some: list[int]) -> float:
        """The group's largest share in the use of any of these words."""
        count = other.counts.get
        return max([count(word, 0) / (everywhere[word] + 2) for word in some], default=0.0)

    return [
        affinity(group),
        max(map(affinity, rivals), default=0.0),
        ownership(group, list(words)),
        max([ownership(rival, unmet) for rival in rivals], default=0.0) if unmet else 0.0,
        len(unmet) / (len(words) or 1),
        float(bool(unmet)),
        math.log1p(len(words)),
    ]
