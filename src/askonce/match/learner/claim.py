"""The best group's claim to a question, and the risk of serving its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from askonce.kinds import Cause
from askonce.match.decision import Candidate, Candidates, Decision, Query
from askonce.match.learner.calibration import Calibration, Model, pack_features
from askonce.match.learner.events import Example
from askonce.match.learner.profiles import vector_of
from askonce.match.learner.ranking import Ranking
from askonce.match.tuning import TUNING


@dataclass(slots=True)
class Claim:
    """What a pool's evidence says about one question in one scope."""

    ranking: Ranking
    gap: str | None  # why the group's evidence does not reach the question
    present: bool  # whether the group has entries in the scope
    is_open: bool  # and may serve them, since no answer has put them in doubt
    calibration: Calibration
    has_passages: bool = False  # which must hold the answer's words, and so check the topic too

    @property
    def risk(self) -> float:
        return self._model.risk(self.ranking.features)

    @property
    def cut_off(self) -> float:
        # No audit checks an FAQ's hits, and its examples hold no question that it doesn't answer.
        is_curated = 2 * self.ranking.group.curated > len(self.ranking.group)
        # Where the judge can hardly tell answers apart, its verdicts understate every risk.
        trust = max(1 - 2 * self._ambiguity, TUNING.ambiguous_share)
        return self._model.cut_off * (TUNING.curated_share if is_curated else trust)

    def settle(self, query: Query) -> None:
        """Hold the second vote if it is worth its time, as it may well change the verdict."""
        self.has_passages = bool(query.items and query.items.passages)
        may_serve = self.present and not self.gap and self.calibration.refined.cut_off
        if may_serve and TUNING.clear_risk * self.cut_off < self.risk < TUNING.hopeless_risk:
            self.ranking.refine(vector_of(query.question, query.hurried))

    def hits(self, scope: bytes, candidates: Candidates) -> Iterator[tuple[Candidate, Decision]]:
        """The group's live entries whose risk is within the cut-off, the best first."""
        if self.gap or self.risk > (cut_off := self.cut_off):
            return
        sources = self.ranking.sources(scope, self._ambiguity)
        risks = ((name, self._model.risk(each)) for name, each in sources)
        safe = ((wording, risk) for wording, risk in risks if risk <= cut_off)
        size = len(self.ranking.group)
        # Members outlive their entries. The best is mostly alive, and the rest cost a reading.
        for count in 1, 7, None:
            some = dict(islice(safe, count))
            for candidate in candidates.worded(list(some)) if some else ():
                risk = some[candidate.question.wording]
                why = f"{size} questions like it had this answer; the risk is put at {risk:.2%}."
                yield candidate, Decision(candidate, None, why, 1 - risk)

    def explain(self, miss: Decision) -> Decision:
        """The miss, with the evidence's reason where there was evidence to speak of."""
        if miss.cause is not Cause.UNEXPLAINED or not self.present:
            return miss
        if (risk := self.risk) > self.cut_off:
            why = (
                f"This match's risk is put at {risk:.1%}. To keep the average of all hits within "
                f"the error budget, a single one may risk at most {self.cut_off:.1%}."
            )
            return Decision(miss.candidate, Cause.UNCERTAIN, why, 1 - risk)
        return Decision(miss.candidate, miss.cause, self.gap or miss.why)

    def example(self, right: bool | None, stands_for: int = 1) -> Example:
        """The claim with a verdict on it, for the risk model to learn from."""
        features = pack_features(self.ranking.features)
        return Example(self.ranking.group.id, right, features, stands_for, not self.gap)

    @property
    def _ambiguity(self) -> float:
        return 0 if self.has_passages else self.ranking.ambiguity

    @property
    def _model(self) -> Model:
        return self.calibration.refined if self.ranking.is_refined else self.calibration.quick
