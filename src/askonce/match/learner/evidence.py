"""What a pool's evidence says about one request."""

from collections.abc import Iterator
from itertools import islice

from askonce.kinds import Cause
from askonce.match.decision import Candidate, Candidates, Decision, Query
from askonce.match.learner.groups import MemberId
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import profile_of


class Evidence:
    """The best group's claim to a question, and the risk of serving its answer."""

    def __init__(self, query: Query, pool: Pool | None) -> None:
        self._query = query
        self._pool = pool
        model = pool.calibration.model if pool else None
        # Until the model has earned a cut-off, its risks mean little.
        self._model = model if model and model.cut_off else None
        self._claim = None
        self._risk = 1.0
        if pool and self._model:
            self._claim = pool.claim(profile_of(query.question), query.scope)
            if self._claim:
                ranking = self._claim.ranking
                self._risk = self._model.risk(ranking.group.id, ranking.features)

    @property
    def confidence(self) -> float:
        return 1 - self._risk

    def sources(self, candidates: Candidates) -> Iterator[Candidate]:
        """The best group's live entries whose risk is within the cut-off, the best first."""
        claim, model = self._claim, self._model
        if not (claim and model and not claim.gap and self._risk <= model.cut_off):
            return
        group_id, sources = claim.ranking.group.id, claim.ranking.sources(self._query.scope)
        risks = ((wording, model.risk(group_id, features)) for wording, features in sources)
        safe = ((wording, risk) for wording, risk in risks if risk <= model.cut_off)
        # Members outlive their entries. The best is mostly alive, and the rest cost a reading.
        for count in 1, 7, None:
            if some := dict(islice(safe, count)):
                for candidate in candidates.worded(list(some)):
                    self._risk = some[candidate.question.wording]
                    yield candidate

    def grounds(self) -> str:
        """Why it is a hit."""
        size = len(self._claim.ranking.group) if self._claim else 0
        return f"{size} questions like it had this answer; the risk is put at {self._risk:.2%}."

    def objection(self, candidate: Candidate, least_risk: float) -> Decision | None:
        """A miss in place of a hit by the rules, where such questions have had mixed answers."""
        claim, model, pool = self._claim, self._model, self._pool
        if not (claim and model and pool) or self._risk <= max(model.cut_off, least_risk):
            return None
        group = pool.group_of(MemberId(self._query.scope, candidate.question.wording))
        if group is None or len(group) == 1:
            return None
        why = "Questions like it have had different answers."
        return Decision(candidate, Cause.UNCERTAIN, why, self.confidence)

    def explain(self, miss: Decision) -> Decision:
        """The miss, with the evidence's reason where there was evidence to speak of."""
        claim, model = self._claim, self._model
        if miss.cause is not Cause.UNEXPLAINED or not (claim and model and claim.present):
            return miss
        if self._risk > model.cut_off:
            why = f"The risk is put at {self._risk:.1%}; the budget allows {model.cut_off:.1%}."
            return Decision(miss.candidate, Cause.UNCERTAIN, why, self.confidence)
        return Decision(miss.candidate, miss.cause, claim.gap or miss.why)
