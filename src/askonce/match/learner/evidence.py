"""What a pool's evidence says about one request."""

from collections.abc import Iterator
from itertools import islice

from askonce.kinds import Cause
from askonce.match.decision import Candidate, Candidates, Decision, Query
from askonce.match.learner.pools import Claim, Pool
from askonce.match.learner.profiles import profile_of, vector_of
from askonce.match.tuning import TUNING


class Evidence:
    """The best group's claim to a question, and the risk of serving its answer."""

    def __init__(self, query: Query, pool: Pool, claim: Claim) -> None:
        self._query = query
        self._pool = pool
        self._claim = claim
        self._weigh()
        if self._is_in_doubt():
            claim.ranking.refine(vector_of(query.question, query.hurried))
            self._weigh()

    @classmethod
    def of(cls, query: Query, pool: Pool) -> "Evidence | None":
        """None if no group claims the question. Until there is a cut-off, risks mean little."""
        if not pool.calibration.serves:
            return None
        claim = pool.claim(profile_of(query.question), query.scope)
        return claim and cls(query, pool, claim)

    @property
    def confidence(self) -> float:
        return 1 - self._risk

    def _weigh(self) -> None:
        ranking = self._claim.ranking
        self._model = self._pool.calibration.model_for(ranking)
        self._risk = self._model.risk(ranking.features)

    def _is_in_doubt(self) -> bool:
        """Whether the encoder's vector is worth its time: it may well change the verdict."""
        claim = self._claim
        if claim.gap or not claim.present or not self._pool.calibration.refined.cut_off:
            return False
        is_clear = self._risk <= TUNING.clear_risk * self._model.cut_off
        return not is_clear and self._risk < TUNING.hopeless_risk and claim.ranking.can_be_refined

    def sources(self, candidates: Candidates) -> Iterator[Candidate]:
        """The best group's live entries whose risk is within the cut-off, the best first."""
        claim, model = self._claim, self._model
        if claim.gap or self._risk > model.cut_off:
            return
        sources = claim.ranking.sources(self._query.scope)
        risks = ((wording, model.risk(features)) for wording, features in sources)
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
        group = self._pool.group_of(self._query.member_id(candidate))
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
