"""Which group a question belongs to, and the figures that say how surely.

The nearest members of the nearest groups vote. Their weights come from a kernel ridge regression
over just those members: the mix of them that best rebuilds the question. Unlike a count of
neighbours, that discounts what the rival groups have in common, and members that repeat each other.
It is as sharp as a trained classifier, yet adding a member costs no training. What the regression
cannot rebuild is the question's novelty.

Word counts over whole groups give a second opinion.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from askonce.match.judge.sketch import CONTENT_TERMS
from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.profiles import TO_COSINE, Profile, Rows, products

# More rivals or voters change few votes, and the solve grows with the cube of the voters.
_RIVALS = 6
_VOTERS = 36
_CROWD = 100  # groups among which an FAQ's rivals are looked for
# `benchmarks/constants.py` moves these three, and shows what that costs.
_SHARPNESS = 1.5  # of the kernel, per unit of cosine
_RIDGE = 0.1
_ECHO_WEIGHT = 1.5  # in cosine, of a word that this group's answers always pick up
# The kernel is exp(_SHARPNESS * (cosine - 1)). Leaving out its constant factor spares a step.
_FACTOR = math.exp(_SHARPNESS)
_RIDGES = np.eye(_VOTERS) * (_RIDGE * _FACTOR)
_PRIOR_MEMBERS = 2  # how far a group's word counts lean on the pool's, as in Laplace smoothing
_LEAST_SCORE = 0.2  # this only saves time: such a vote is never within any budget
_CLEAR_LEAD = 0.45  # from which about 98% of votes are right


class Ranking:
    """The best group for a question. Make it under the pool's lock; its methods need none."""

    def __init__(self, groups: Groups, near: list[tuple[Group, float]], profile: Profile) -> None:
        shortlist = [group for group, _ in near]
        ends = list(accumulate([len(group.ids) for group in shortlist]))
        rows = np.concatenate([group.rows for group in shortlist])
        scores, nearness, novelty = _vote(profile.row, rows, ends)
        closest = [max(nearness[start:end]) * TO_COSINE for start, end in pairwise([0, *ends])]
        order = sorted(range(len(near)), key=scores.__getitem__, reverse=True)
        best = order[0]
        self.group = group = shortlist[best]
        self.votes = {each.id: score for each, score in zip(shortlist, scores, strict=True)}
        self._ids, self._members, size = group.ids, group.members, len(group.ids)
        self._nearness = own = nearness[ends[best] - size : ends[best]]
        self._words, self._uses = profile.words, groups.counts
        self.nearest = closest[best]  # the cosine of the group's closest member
        self.nearest_answer = group.members[own.index(max(own))].answer
        self.unmet = unmet = [word for word in profile.words if word not in group.counts]
        self.score, rival = _against(scores, best)
        self.clear = self.score - rival >= _CLEAR_LEAD
        self.features = [
            self.score,
            rival,
            novelty,
            math.log(size),
            1 / size,
            *_against(closest, best),
            *_against([score for _, score in near], best),
            math.log((group.failures + 0.5) / (group.examples + 2)),
            math.log1p(group.failures + group.losses),
            *_word_features(groups, group, [shortlist[i] for i in order[1:3]], profile, unmet),
        ]

    def wordings(self, scope: bytes) -> Iterator[bytes]:
        """Those of the group's entries in the scope, the most suitable first.

        The closest question often shares only its frame ("I don't know how to"). What should match
        are the words that answers pick up from their questions, such as "download" or "view".
        """
        scores = [nearness * TO_COSINE for nearness in self._nearness]
        if echoes := Counter("".join([member.answer.echoes for member in self._members])):
            words = set(self._words).union(*(member.words for member in self._members))
            weights = {
                word: count / max(self._uses.get(word, 0), count)
                for word in words
                if (count := echoes.get(chr(word % CONTENT_TERMS)))
            }
            asked = weights.keys() & self._words.keys()
            for at, member in enumerate(self._members):
                differing = asked ^ (weights.keys() & member.words)
                scores[at] -= _ECHO_WEIGHT * math.fsum(map(weights.__getitem__, differing))
        order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        ids = (self._ids[at] for at in order if not self._members[at].picked)
        return (each.wording for each in ids if each.scope == scope)


def _vote(row: Rows, rows: Rows, ends: list[int]) -> tuple[list[float], list[float], float]:
    """Each group's score, each member's nearness, and the novelty. Groups end at `ends`."""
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
    return scores, similar.tolist(), 1 - float(weights.dot(towards)) / _FACTOR


def rank(groups: Groups, profile: Profile, scope: bytes) -> Ranking | None:
    """None if no group has a real claim.

    An origin that does not know an FAQ gives its own answer to each wording that missed. Those
    would crowd the FAQ's rows out, so an answer given only once is no rival of a curated one.
    """
    if groups.curated:
        near = groups.near(profile.row, scope, _CROWD)
        near = [each for each in near if each[0].curated or len(each[0]) > 1][:_RIVALS]
        if (ranking := _ranked(groups, near, profile)) and ranking.group.curated:
            return ranking
    return _ranked(groups, groups.near(profile.row, scope, _RIVALS), profile)


def _ranked(groups: Groups, near: list[tuple[Group, float]], profile: Profile) -> Ranking | None:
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
