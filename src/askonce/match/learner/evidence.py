"""What a pool's evidence says about one request."""

from collections.abc import Iterator
from itertools import islice

from askonce.kinds import Cause
from askonce.match.decision import Candidate, Candidates, Decision, Query
from askonce.match.learner.calibration import Model
from askonce.match.learner.groups import MemberId
from askonce.match.learner.pools import Claim, Pool


class Evidence:
    """The best group's claim to a question, and the risk of serving its answer."""

    def __init__(self, query: Query, pool: Pool, model: Model, claim: Claim) -> None:
        self._query = query
        self._pool = pool
        self._model = model
        self._claim = claim
        self._risk = model.risk(claim.ranking.group.id, claim.ranking.features)

    @property
    def confidence(self) -> float:
        return 1 - self._risk

    def sources(self, candidates: Candidates) -> Iterator[Candidate]:
        """The best group's live entries whose risk is within the cut-off, the best first."""
        claim, model = self._claim, self._model
        if claim.gap or self._risk > model.cut_off:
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
        size = len(self._claim.ranking.group)
        return f"{size} questions like it had this answer; the risk is put at {self._risk:.2%}."

    def objection(self, candidate: Candidate, least_risk: float) -> Decision | None:
        """A miss in place of a hit by the rules, where such questions have had mixed answers."""
        if self._risk <= max(self._model.cut_off, least_risk):
            return None
        group = self._pool.group_of(MemberId(self._query.scope, candidate.question.wording))
        if group is None or len(group) == 1:
            return None
        why = "Questions like it have had different answers."
        return Decision(candidate, Cause.UNCERTAIN, why, self.confidence)

    def explain(self, miss: Decision) -> Decision:
        """The miss, with the evidence's reason where there was evidence to speak of."""
        claim, model = self._claim, self._model
        if miss.cause is not Cause.UNEXPLAINED or not claim.present:
            return miss
        if self._risk > model.cut_off:
            why = f"The risk is put at {self._risk:.1%}; the budget allows {model.cut_off:.1%}."
            return Decision(miss.candidate, Cause.UNCERTAIN, why, self.confidence)
        return Decision(miss.candidate, miss.cause, claim.gap or miss.why)
