"""Which group a question belongs to, and the features that say how surely.

The nearest members of the nearest groups vote. Their weights come from a kernel ridge regression
over just those members: the mix of them that best rebuilds the question. Unlike a count of
neighbours, that discounts what the rival groups have in common, and members that repeat each other.
It is as sharp as a trained classifier, yet adding a member costs no training.

The first vote compares rows, which need no transformer, and picks the group. Where that leaves
doubt, the same groups vote again by the encoder's whitened vectors. Word counts over whole groups
give a third opinion. The member to serve is the one that shares most key words with the question.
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
from askonce.match.tuning import TUNING

SOURCE_FEATURES = 3  # the first ones, which describe the member to serve rather than its group


class Vote(NamedTuple):
    """A vote among the members of some groups, numbered in the groups' order."""

    scores: list[float]  # for each group
    closest: list[float]  # for each group, the cosine of its closest member
    nearness: NDArray[np.float64]  # each member's cosine
    voters: list[int]


class Ranking:
    """The best group for a question. Make it under the pool's lock; its methods need none."""

    def __init__(
        self, groups: Groups, near: list[tuple[Group, float]], profile: Profile, ambiguity: float
    ) -> None:
        """`ambiguity` is the share of the pool's answers that the judge can hardly place."""
        shortlist = [group for group, _ in near]
        self._ends = ends = list(accumulate(map(len, shortlist)))
        self._whitening, self._vectors = groups.whitening, [each.vectors for each in shortlist]
        vote = _vote(profile.row, [each.rows for each in shortlist], ends, TUNING.voters)
        best, *others = sorted(range(len(near)), key=vote.scores.__getitem__, reverse=True)
        self._best, rivals = best, [shortlist[at] for at in others[:2]]
        self.group = group = shortlist[best]
        self.votes = {each.id: score for each, score in zip(shortlist, vote.scores, strict=True)}
        self.score, rival = _against(vote.scores, best)
        self._lead = self.score - rival
        self.clear = self._lead >= TUNING.clear_lead
        self.unmet = [word for word in profile.words if word not in group.counts]
        self._ids, self._members = group.ids, group.members
        self._nearness: list[float] = vote.nearness[ends[best] - len(group) : ends[best]].tolist()
        self.nearest = vote.closest[best]
        self.nearest_answer = answer = group.members[self._nearness.index(self.nearest)].answer
        # Identical answers hide nothing, and a user's own judge is taken at its word.
        is_fixed = len(group) > 1 and all(
            group.members[i].answer.core == answer.core for i in (0, -1)
        )
        self._ambiguity = 0.0 if is_fixed or answer.text else ambiguity
        # Members that did not vote come after those that did, by their rows alone.
        self._distances, overlaps = [2 - each for each in self._nearness], [0.0] * len(near)
        if self._ambiguity:
            self._overlap, self._asked = (
                groups.key_words.overlap_with(profile),
                tuple(profile.words),
            )
            for voter in vote.voters:
                owner = bisect(ends, voter)
                overlap = self._overlap(shortlist[owner].members[at := voter - ends[owner]])
                overlaps[owner] = max(overlaps[owner], overlap)
                if owner == best:
                    self._distances[at] = self._distance(at, overlap)
        self._vector_features: list[float] = []
        self._group_features = [
            self.score,
            rival,
            self._lead**2,
            *_against(vote.closest, best),
            *_against([cosine for _, cosine in near], best),
            math.log(len(group)),
            math.log(len(rivals[0]) if rivals else 1),
            float(self._ambiguity > 0),
            *_against(overlaps, best),
            math.log((group.failures + 0.5) / (group.examples + 2)),
            *_word_features(groups, group, rivals, profile, self.unmet),
        ]

    @property
    def features(self) -> list[float]:
        """For serving the best member."""
        return self._features(self._distances.index(min(self._distances)))

    @property
    def can_be_refined(self) -> bool:
        """Whether the pool is whitened, and some of the best group's members have vectors."""
        return self._whitening is not None and bool(self._vectors[self._best].any())

    @property
    def is_refined(self) -> bool:
        return bool(self._vector_features)

    def refine(self, vector: bytes) -> None:
        """Add the features of the second vote, if one can be held."""
        if not (vector and self._whitening and self.can_be_refined):
            return
        (row,), best = self._whitening.rows([vector]), self._best
        vote = _vote(row, self._vectors, self._ends, TUNING.vector_voters)
        sums = np.array([vectors.sum(0, np.float32) for vectors in self._vectors])
        centres = sums @ row * math.sqrt(TO_COSINE) / np.maximum(np.linalg.norm(sums, axis=1), 1)
        score, rival = _against(vote.scores, best)
        self._vector_features = [
            score,
            rival,
            (score - rival) * self._lead,
            *_against(vote.closest, best),
            *_against(centres.tolist(), best),
        ]

    def sources(self, scope: bytes) -> Iterator[tuple[bytes, list[float]]]:
        """The wording and features of each of the group's entries in the scope, the best first."""
        for at in sorted(range(len(self._ids)), key=self._distances.__getitem__):
            if self._ids[at].scope == scope and not self._members[at].picked:
                yield self._ids[at].wording, self._features(at)

    def _features(self, at: int) -> list[float]:
        """For serving this member. Its distance matters as far as groups may be impure."""
        source = [0.0] * SOURCE_FEATURES
        if ambiguity := self._ambiguity:
            distance = self._distance(at, self._overlap(self._members[at]))
            log = math.log(distance + TUNING.least_distance)
            # Each member is one more chance that a second answer has slipped into the group.
            impurity = ambiguity**2 * min(len(self._ids) / TUNING.impure_group, 1)
            source = [ambiguity, impurity * distance**2, ambiguity * log]
        return source + self._group_features + self._vector_features

    def _distance(self, at: int, overlap: float) -> float:
        likeness = TUNING.row_share * self._nearness[at] + (1 - TUNING.row_share) * overlap
        is_refilled = refills_a_slot(self._asked, self._members[at].words)
        return max(1 - likeness, 0.0) + TUNING.refilled_distance * is_refilled


def rank(groups: Groups, profile: Profile, scope: bytes, ambiguity: float) -> Ranking | None:
    """None if no group has a real claim."""
    near = groups.near(profile.row, scope, TUNING.rivals)
    ranking = Ranking(groups, near, profile, ambiguity) if near else None
    return ranking if ranking and ranking.score >= TUNING.least_vote else None


def _vote(row: Rows, groups: list[Rows], ends: list[int], most_voters: int) -> Vote:
    # The first call of each NumPy function in a request costs more than a short loop does.
    rows = np.concatenate(groups)
    nearness = products(row[None], rows)[0] * TO_COSINE
    count = min(most_voters, len(rows))
    voters = nearness.argpartition(-count)[-count:]
    chosen = rows.take(voters, 0)
    among = _kernel(products(chosen, chosen) * TO_COSINE)
    among.flat[:: count + 1] += TUNING.ridge
    weights = np.linalg.solve(among, _kernel(nearness.take(voters)))
    scores = [0.0] * len(ends)
    for voter, weight in zip(voters.tolist(), weights.tolist(), strict=True):
        scores[bisect(ends, voter)] += weight
    closest = np.maximum.reduceat(nearness, [0, *ends[:-1]])
    return Vote(scores, closest.tolist(), nearness, voters.tolist())


def _kernel(cosines: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.exp((cosines - 1) * TUNING.kernel_sharpness)


def _against(values: list[float], best: int) -> tuple[float, float]:
    """The best group's value, and the highest of the others."""
    return values[best], max(values[:best] + values[best + 1 :], default=0.0)


def _word_features(
    groups: Groups, group: Group, rivals: list[Group], profile: Profile, unmet: list[int]
) -> list[float]:
    words, total = profile.words, len(groups.by_member)
    uses = {word: groups.counts.get(word, 0) for word in words}
    usual = [(word, (count + 0.5) / (total + 1)) for word, count in uses.items()]

    def affinity(other: Group) -> float:
        """How much likelier the words are in this group than in the pool, as in naive Bayes."""
        count, lean, odds = other.counts.get, TUNING.prior_members, 0.0
        for word, share in usual:
            odds += math.log((count(word, 0) / share + lean) / (len(other.ids) + lean))
        return odds / math.sqrt(len(words) or 1)

    # A rival's share in the use of each word that the best group has not met.
    owned = [rival.counts.get(word, 0) / (uses[word] + 2) for rival in rivals for word in unmet]
    return [
        affinity(group),
        max(map(affinity, rivals), default=0.0),
        max(owned, default=0.0),
        float(bool(unmet)),
        math.log1p(len(words)),
    ]
