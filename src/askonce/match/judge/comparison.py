"""Sets a new answer against a group of answers, and against that group's rivals.

Likeness only proposes. Conflicts overrule it, and a shortfall counts as a disagreement only where
it is too large for chance, given how much this origin differs from itself.
"""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TypeAlias

import numpy as np

from askonce.match.judge.conflicts import are_at_odds, conflict, other_subject
from askonce.match.judge.likeness import Answers, Fit, Statistics
from askonce.match.judge.sketch import Finding, Sketch, Verdict
from askonce.match.tuning import TUNING

# The user's own judge of two texts. It is also told whether they have anything in common.
Custom: TypeAlias = Callable[[Sketch, Sketch, bool], Verdict]

_TOP_DOCUMENTS = 5
_REFERENCE_ANSWERS = 5  # a group's first ones, so that its meaning can't creep


class Comparison:
    """One new answer before some groups. A verdict is reached only when it is asked for."""

    def __init__(
        self, new: Sketch, groups: Sequence[Answers], statistics: Statistics, custom: Custom | None
    ) -> None:
        self.by_words = bool(new.core) and custom is None  # whether the local judge reads it
        self._new = new
        self._groups = groups
        self._statistics = statistics
        self._custom = custom
        self._findings: dict[int, Finding] = {}
        if new.core and groups:
            own, *self._centroids = statistics.centroids([Answers((new,)), *groups])
            self.fits = [statistics.fit(own.total, centroid) for centroid in self._centroids]
        else:
            self.fits = [Fit(*[_shared_documents(new, group.sketches)] * 2) for group in groups]

    def finding(self, place: int) -> Finding:
        """How the answer stands to the group at this place, rivals aside."""
        if place not in self._findings:
            self._findings[place] = self._examine(self._groups[place].sketches, self.fits[place])
        return self._findings[place]

    def against_rivals(self, place: int) -> Finding:
        """The same, but an answer that clearly belongs to another group is not this one's."""
        finding, group = self.finding(place), self._groups[place]
        best = max(range(len(self.fits)), key=self.fits.__getitem__)
        score, rival = self.fits[place].score, self.fits[best].score
        if (
            not self.by_words
            or finding.verdict is Verdict.DISAGREE
            or score >= TUNING.near_the_best * rival
            or self._is_among(group.sketches)
            or self.finding(best).verdict is not Verdict.AGREE
        ):
            return finding
        is_foreign = self._correlation(place, best) < TUNING.kin_groups
        wrong = is_foreign and self._falls_short(score, rival, len(group.sketches))
        return Finding(Verdict.DISAGREE if wrong else Verdict.UNSURE, by_likeness=True)

    def is_ambiguous(self, places: Sequence[int]) -> bool | None:
        """Whether the answer suits two of these groups about equally. None if it suits none."""
        ranked = sorted(places, key=self.fits.__getitem__, reverse=True)
        if not self.by_words or any(self._is_among(self._groups[at].sketches) for at in ranked[:3]):
            return False
        if len(ranked) < 2 or self.fits[ranked[0]].score < TUNING.least_fit:
            return None
        return self.fits[ranked[1]].score >= TUNING.near_the_best * self.fits[ranked[0]].score

    def are_one(self, place: int, other_place: int) -> bool:
        """Whether the groups at these places have the same answer."""
        one, other = self._groups[place], self._groups[other_place]
        if not self.by_words:
            if self.finding(other_place).verdict is not Verdict.AGREE:
                return False
            # One answer that agrees with both is not enough: their own must agree too.
            theirs = Comparison(one.sketches[0], [other], self._statistics, self._custom)
            return theirs.finding(0).verdict is Verdict.AGREE
        are_alike = self._correlation(place, other_place) >= TUNING.same_groups
        return are_alike and not are_at_odds(one.sketches, other.sketches)

    def _correlation(self, place: int, other_place: int) -> float:
        return self._statistics.correlation(self._centroids[place], self._centroids[other_place])

    def _examine(self, known: Sequence[Sketch], fit: Fit) -> Finding:
        new = self._new
        if self._is_among(known):
            return Finding(Verdict.AGREE)
        if new.documents and fit.score + 1e-9 >= TUNING.same_documents:
            return Finding(Verdict.AGREE)
        if not new.core:
            wrong = new.documents and fit.score + 1e-9 < TUNING.doubtful_documents
            return Finding(Verdict.DISAGREE if wrong else Verdict.UNSURE)
        unrelated = self._falls_short(fit.score, 1.0, len(known))
        if self._custom:
            return Finding(self._custom(new, known[0], unrelated))
        self_likeness = self._statistics.self_likeness
        typical = fit.typicality >= TUNING.typical + TUNING.strictness * self_likeness
        objection = conflict(new, known, typical)
        if objection and (objection.verdict is Verdict.DISAGREE or not unrelated):
            return objection
        if unrelated:
            return Finding(Verdict.DISAGREE, by_likeness=True)
        agrees = typical and not other_subject(new, known, self_likeness)
        return Finding(Verdict.AGREE if agrees else Verdict.UNSURE, by_likeness=True)

    def _is_among(self, known: Sequence[Sketch]) -> bool:
        if self.by_words:
            return any(self._new.core == other.core for other in known)
        return any(self._new.digest == other.digest for other in known)

    def _falls_short(self, score: float, expected: float, size: int) -> bool:
        shortfall = (expected - score) * self._statistics.self_likeness
        by_chance = TUNING.chance_shortfall * math.sqrt(1 + 1 / size)
        return score < TUNING.unrelated * expected and shortfall > by_chance


def _shared_documents(new: Sketch, known: Sequence[Sketch]) -> float:
    """The share that a retrieval has in common with a group's, of all and of the top ones."""
    ours = np.frombuffer(new.documents, "<u4").tolist()
    lists = [np.frombuffer(each.documents, "<u4").tolist() for each in known[:_REFERENCE_ANSWERS]]
    return fmean(
        len(set(ours[:end]) & set(theirs[:end])) / max(len(ours[:end]), len(theirs[:end]), 1)
        for theirs in lists
        for end in (None, _TOP_DOCUMENTS)
    )
