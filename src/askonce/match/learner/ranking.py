"""Which group a question belongs to, and the figures that say how surely.

The nearest members of the nearest groups vote. Their weights come from a kernel ridge regression
over just those members: the mix of them that best rebuilds the question. Unlike a count of
neighbours, that discounts what the rival groups have in common, and members that repeat each other.
It is as sharp as a trained classifier, yet adding a member costs no training. What the regression
cannot rebuild is the question's novelty.

Word counts over whole groups give a second opinion. Within the best group, the member to serve is
the one that shares the most key words with the question.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.key_words import refills_a_slot
from askonce.match.learner.profiles import TO_COSINE, Profile, Rows, products

# A large group's centre says less of where its members are, so it gets more rivals. Beside a small
# group, so many would only take its members' votes.
_RIVALS, _RIVALS_OF_A_SMALL_GROUP, _SMALL_GROUP = 9, 6, 12
_VOTERS = 36  # more change few votes, and the solve grows with their cube
SOURCE_FEATURES = 3  # the last ones, which describe the member to serve rather than its group
# On labelled questions, the vote is about as good with half or one and a half times these two.
_SHARPNESS = 1.5  # of the kernel, per unit of cosine
_RIDGE = 0.2
# `benchmarks/constants.py` moves these two, and shows what that costs.
_ROW_SHARE = 0.25  # of a member's likeness to the question; the rest is its key words
_REFILLED = 0.3  # the distance that another word in the same slot adds
_LEAST_DISTANCE = 0.02  # closer than this is no safer
# The kernel is exp(_SHARPNESS * (cosine - 1)). Leaving out its constant factor spares a step.
_FACTOR = math.exp(_SHARPNESS)
_RIDGES = np.eye(_VOTERS) * (_RIDGE * _FACTOR)
_PRIOR_MEMBERS = 2  # how far a group's word counts lean on the pool's, as in Laplace smoothing
_LEAST_SCORE = 0.2  # this only saves time: such a vote is never within any budget
_CLEAR_LEAD = 0.45  # from which about 98% of votes are right


class _Vote(NamedTuple):
    scores: list[float]  # for each group
    nearness: NDArray[np.float64]  # each member's cosine
    novelty: float
    voters: list[int]


class Ranking:
    """The best group for a question. Make it under the pool's lock; its methods need none."""

    def __init__(
        self, groups: Groups, near: list[tuple[Group, float]], profile: Profile, ambiguity: float
    ) -> None:
        """`ambiguity` is the share of the pool's answers that the judge can hardly place."""
        shortlist = [group for group, _ in near]
        ends = list(accumulate([len(group.ids) for group in shortlist]))
        vote = _vote(profile.row, np.concatenate([group.rows for group in shortlist]), ends)
        closest = np.maximum.reduceat(vote.nearness, [0, *ends[:-1]]).tolist()
        order = sorted(range(len(near)), key=vote.scores.__getitem__, reverse=True)
        best = order[0]
        self.group = group = shortlist[best]
        self.votes = {each.id: score for each, score in zip(shortlist, vote.scores, strict=True)}
        self._ids, self._members, size = group.ids, group.members, len(group.ids)
        own: list[float] = vote.nearness[ends[best] - size : ends[best]].tolist()
        self._nearness = own
        self.nearest: float = closest[best]  # the cosine of the group's closest member
        self.nearest_answer = answer = group.members[own.index(self.nearest)].answer
        # Identical answers hide nothing, and a user's own judge is taken at its word.
        is_fixed = answer.text or all(
            group.members[at].answer.core == answer.core for at in (0, -1)
        )
        self._ambiguity = 0.0 if is_fixed and (size > 1 or answer.text) else ambiguity
        if self._ambiguity:
            self._overlap = groups.key_words.overlap_with(profile)
            self._asked = tuple(profile.words)
        # Members that did not vote come after those that did, by their rows alone.
        self._distances, overlaps = [2 - each for each in own], [0.0] * len(near)
        for voter in vote.voters if self._ambiguity else ():
            owner = bisect(ends, voter)
            overlap = self._overlap(shortlist[owner].members[voter - ends[owner]])
            overlaps[owner] = max(overlaps[owner], overlap)
            if owner == best:
                self._distances[voter - ends[best]] = self._distance(voter - ends[best], overlap)
        self.unmet = unmet = [word for word in profile.words if word not in group.counts]
        self.score, rival = _against(vote.scores, best)
        self.clear = self.score - rival >= _CLEAR_LEAD
        self._group_features = [
            self.score,
            rival,
            vote.novelty,
            math.log(size),
            1 / size,
            *_against(closest, best),
            *_against([score for _, score in near], best),
            float(self._ambiguity > 0),
            *_against(overlaps, best),
            math.log((group.failures + 0.5) / (group.examples + 2)),
            math.log1p(group.failures + group.losses),
            *_word_features(groups, group, [shortlist[i] for i in order[1:3]], profile, unmet),
        ]
        self.features = self._features(self._distances.index(min(self._distances)))

    def sources(self, scope: bytes) -> Iterator[tuple[bytes, list[float]]]:
        """The wording and features of each of the group's entries in the scope, the best first."""
        for at in sorted(range(len(self._ids)), key=self._distances.__getitem__):
            if self._ids[at].scope == scope and not self._members[at].picked:
                yield self._ids[at].wording, self._features(at)

    def _features(self, at: int) -> list[float]:
        """For serving this member. Its distance matters as far as groups may be impure."""
        if not (ambiguity := self._ambiguity):
            return self._group_features + [0.0] * SOURCE_FEATURES
        distance = self._distance(at, self._overlap(self._members[at]))
        log = math.log(distance + _LEAST_DISTANCE)
        return [*self._group_features, ambiguity, ambiguity * log, ambiguity**2 * distance]

    def _distance(self, at: int, overlap: float) -> float:
        distance = max(1 - _ROW_SHARE * self._nearness[at] - (1 - _ROW_SHARE) * overlap, 0.0)
        is_refilled = refills_a_slot(self._asked, self._members[at].words)
        return distance + _REFILLED * is_refilled


def _vote(row: Rows, rows: Rows, ends: list[int]) -> _Vote:
    """The vote among these members, whose groups end at `ends`."""
    # The first call of each NumPy function in a request costs more than a short loop does.
    similar = products(row[None], rows)[0]
    count = min(_VOTERS, len(rows))
    voters = similar.argpartition(-count)[-count:]
    chosen, towards = rows.take(voters, 0), _kernel(similar.take(voters))
    among = _kernel(products(chosen, chosen)) + _RIDGES[:count, :count]
    weights = np.linalg.solve(among, towards)
    scores = [0.0] * len(ends)
    for voter, weight in zip(voters.tolist(), weights.tolist(), strict=True):
        scores[bisect(ends, voter)] += weight
    novelty = 1 - float(weights.dot(towards)) / _FACTOR
    return _Vote(scores, similar * TO_COSINE, novelty, voters.tolist())


def rank(groups: Groups, profile: Profile, scope: bytes, ambiguity: float) -> Ranking | None:
    """None if no group has a real claim."""
    near = groups.near(profile.row, scope, _RIVALS)
    if near and len(near[0][0]) < _SMALL_GROUP:
        del near[_RIVALS_OF_A_SMALL_GROUP:]
    ranking = Ranking(groups, near, profile, ambiguity) if near else None
    return ranking if ranking and ranking.score >= _LEAST_SCORE else None


def _kernel(similar: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.exp(similar * (_SHARPNESS * TO_COSINE))


def _against(values: list[float], best: int) -> tuple[float, float]:
    """The best group's value, and the highest of the others."""
    return values[best], max(values[:best] + values[best + 1 :], default=0.0)


def _word_features(
    groups: Groups, group: Group, rivals: list[Group], profile: Profile, unmet: list[int]
) -> list[float]:
    words, total = profile.words, len(groups.by_member)
    everywhere = {word: groups.counts.get(word, 0) for word in words}
    usual = [(word, (count + 0.5) / (total + 1)) for word, count in everywhere.items()]

    def affinity(other: Group) -> float:
        """How much likelier the words are in this group than in the pool, as in naive Bayes."""
        count, size, odds = other.counts.get, len(other.ids) + _PRIOR_MEMBERS, 0.0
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
