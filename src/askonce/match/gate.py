"""The routes to an inexact hit, each one's policy, and the gate that audits it."""

from enum import IntEnum
from typing import NamedTuple

from askonce.match.tuning import TUNING

_WIDEST_GAP = 40  # hits between two audits, which then cost 2.4% of hits
_VERDICTS_TO_PROVE = 12  # a route that is wrong one time in four gets there by 3% chance


class Route(IntEnum):
    """The grounds for an inexact hit. Each is audited, and can be closed, by itself."""

    NORMALIZED = 0
    RULES = 1
    EVIDENCE = 2
    CONTEXT = 3  # any of those, from an entry whose request had other context items
    VERIFIER = 4
    # Two kinds of its picks have gates of their own: see `verifier.oversight`.
    SECOND_LOOK = 5
    RARE_PICK = 6
    BLEND = 7
    HISTORY = 8  # any of those, from an entry whose request had other earlier turns
    PROMPT = 9  # from an FAQ that was loaded for any prompt


class Policy(NamedTuple):
    """How a gate treats its route."""

    trial: int = 0  # right verdicts that it needs before it serves at all
    probation: bool = False  # each of its hits is audited until it is proven
    first_gap: int = 8  # hits between two audits, at first
    budgets: float = 1  # the wrong share that it may have, in error budgets
    excused: float = 1  # the most budgets that the origin's own contradictions may add to that
    barred_by: Route | None = None  # a route whose closing stops this one too

    def tolerance(self, budget: float, own_errors: float) -> float:
        """The share of its verdicts that may be wrong."""
        return min(self.budgets * budget, 0.5) + min(own_errors, self.excused * budget)


POLICIES = {
    # These compare answers to one question, so all of the origin's own contradictions show.
    Route.NORMALIZED: Policy(excused=float("inf")),
    Route.RULES: Policy(excused=float("inf")),
    Route.EVIDENCE: Policy(),
    Route.CONTEXT: Policy(),
    Route.HISTORY: Policy(trial=_VERDICTS_TO_PROVE),
    Route.PROMPT: Policy(trial=1),
    Route.VERIFIER: Policy(probation=True),
    Route.RARE_PICK: Policy(probation=True, barred_by=Route.VERIFIER),
    # It hides the right answer, which a real call that ends in a pick seldom lacks.
    Route.SECOND_LOOK: Policy(probation=True, budgets=20, excused=0),
    Route.BLEND: Policy(trial=5, first_gap=_WIDEST_GAP),
}


class Gate:
    """Watches one route of one pool, without trusting any model. It is a CUSUM test.

    A right answer earns the tolerated share of credit and a wrong one costs 1, so a route that is
    wrong more often than that runs into debt, and closes. What it would have served is then judged
    for free, as any miss is. A closed route is thus judged many times as often as an open one, so
    it must earn well beyond its debt to reopen, or chance alone would keep it serving.

    After a wrong answer the next few hits are all audited, which tells a slip from a change within
    a handful of requests.
    """

    __slots__ = (
        "_credit", "_follow_ups", "_served", "failed", "judged", "on_trial", "policy", "verdicts",
    )  # fmt: skip

    def __init__(self, route: Route) -> None:
        self.policy = POLICIES[route]
        self.on_trial = self.policy.trial > 0
        self.failed = False
        self.judged = False
        self.verdicts = 0  # right ones, halved by each wrong one
        self._credit = 0.0
        self._follow_ups = 0
        self._served = 0  # by this process, since its last audit

    @property
    def closed(self) -> bool:
        return self.failed or self.on_trial

    @property
    def proven(self) -> bool:
        """Whether it has been right often enough lately for a route that starts with no trust."""
        return not self.closed and self.verdicts >= _VERDICTS_TO_PROVE

    def audit(self, spared: bool = False, follow_up: bool = True) -> int | None:
        """Count a would-be hit. If it is to be audited, the hits that it speaks for."""
        is_in_debt = self._credit <= -TUNING.credit_limit / 2
        widened = 0 if is_in_debt else self.verdicts // TUNING.verdicts_to_widen
        gap = min(self.policy.first_gap + widened, _WIDEST_GAP)
        if self.policy.probation and not self.proven:
            gap = 0
        if spared or (self._served < gap and not (follow_up and self._follow_ups)):
            self._served += 1
            return None
        self._follow_ups = max(self._follow_ups - 1, 0)
        served, self._served = self._served, 0
        return served

    def audit_again(self) -> None:
        """Audit the next hit too."""
        self._follow_ups = max(self._follow_ups, 1)

    def record(self, right: float | None, tolerance: float) -> None:
        """Count a verdict, from 0 for wrong to 1 for right.

        An unsure one earns no trust, so it does not thin the audits.
        """
        self.judged = True
        if right is None:
            return
        limit = TUNING.credit_limit
        self._credit = min(max(self._credit + (right - 1) + tolerance, -limit), limit)
        if right > 0.5:
            self.verdicts += 1
            self.on_trial &= self.verdicts < self.policy.trial
        else:
            self.verdicts //= 2
            self._follow_ups = 0 if self.on_trial else TUNING.follow_ups
        self.failed = self._credit < TUNING.reopens_at if self.failed else self._credit <= -limit
