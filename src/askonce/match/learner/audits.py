"""Audits: which would-be hits go to the origin, and what follows from the verdicts."""

import math
from collections import deque

from askonce.estimate import Estimate
from askonce.match.learner.lessons import Check

SPARED_HITS = 10
_FIRST_GAP, _WIDEST_GAP = 8, 40  # hits between two audits
_CHECKS_TO_WIDEN = 3
_FOLLOW_UPS = 5
_FIRST_CREDIT, _MOST_CREDIT, _MOST_DEBT = 1.5, 4.0, 0.5  # in wrong answers
_AUDITS_IN_THE_ESTIMATE = 5000
_Z = 1.96


class Gate:
    """Watches one route of one pool, without trusting any model.

    A right answer earns `max_error` of credit and a wrong one costs 1, so a route that is wrong
    more often than the budget allows runs into debt, and closes. What it would have served is then
    judged for free, as any miss is, until the debt is paid. After a wrong answer the next few hits
    are all audited, which tells a slip from a change within a handful of requests.

    `grace` is extra credit at the start and on each reopening. It suits a route that corrects
    itself from the same verdicts, and so needs stopping only when it is far off.
    """

    __slots__ = ("_checks", "_credit", "_follow_ups", "_grace", "_served")

    def __init__(self, grace: float = 0.0) -> None:
        self._grace = grace
        self._credit = _FIRST_CREDIT + grace
        self._checks = 0
        self._follow_ups = 0
        self._served = 0  # by this process, since its last audit

    @property
    def closed(self) -> bool:
        return self._credit < 0

    def audit(self, spared: bool, follow_up: bool) -> int | None:
        """Count a would-be hit. If it is to be audited, the hits that it speaks for."""
        gap = min(_FIRST_GAP + self._checks // _CHECKS_TO_WIDEN, _WIDEST_GAP)
        if spared or (self._served < gap and not (follow_up and self._follow_ups)):
            self._served += 1
            return None
        self._follow_ups = max(self._follow_ups - 1, 0)
        served, self._served = self._served, 0
        return served

    def record(self, right: bool | None, max_error: float) -> None:
        self._checks += 1
        if right:
            reopens = self._credit < 0 <= self._credit + max_error
            earned = max_error + reopens * self._grace
            self._credit = min(self._credit + earned, _MOST_CREDIT + self._grace)
        elif right is not None:
            self._credit = max(self._credit - 1, -_MOST_DEBT)
            self._checks //= 2
            self._follow_ups = _FOLLOW_UPS


class Ledger:
    """The latest audits of all pools. Each weighs as much as the hits it was drawn from."""

    def __init__(self) -> None:
        self._audits: deque[Check] = deque(maxlen=_AUDITS_IN_THE_ESTIMATE)

    def add(self, check: Check) -> None:
        if check.served is not None:
            self._audits.append(check)

    def estimate(self, marked_wrong: int) -> Estimate:
        verdicts = [audit.right for audit in self._audits]
        counts = len(verdicts), verdicts.count(False), verdicts.count(None), marked_wrong
        judged = [(a.served, a.right) for a in self._audits if a.served and a.right is not None]
        if not judged:
            return Estimate(None, None, None, *counts)
        total = sum(served for served, _ in judged)
        share = sum(served for served, right in judged if not right) / total
        effective = total**2 / sum(served**2 for served, _ in judged)  # Kish's sample size
        return Estimate(share, *_wilson(share, effective), *counts)


def _wilson(share: float, count: float) -> tuple[float, float]:
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(centre - reach, share)), min(1.0, max(centre + reach, share))
