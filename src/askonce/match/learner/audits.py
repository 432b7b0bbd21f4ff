"""Audits: which would-be hits go to the origin, and what follows from the verdicts."""

from collections import deque
from dataclasses import dataclass

from askonce.estimate import Estimate, wilson
from askonce.match.learner.events import Audit, Route

SPARED_HITS = 10  # a pool's first, so that someone who tries the cache sees it hit
_FIRST_GAP, _WIDEST_GAP = 8, 40  # hits between two audits: they cost 11% of hits, then 2.4%
_VERDICTS_TO_WIDEN = 3
_VERDICTS_TO_PROVE = 12  # a route that is wrong one time in four gets there by 3% chance
_FOLLOW_UPS = 5  # enough to close a route that has gone wholly wrong
# In wrong answers. `benchmarks/constants.py` simulates the hits that they let through.
_CLOSES_AT, _REOPENS_AT, _MOST_CREDIT = -3.0, 1.5, 3.0
_FEWEST_VERDICTS = 30  # with fewer, the interval is wider than ten times a usual budget
_AUDITS_IN_THE_ESTIMATE = 5000
_REPEATS_KEPT = 200
_FEWEST_REPEATS = 20


class Gate:
    """Watches one route of one pool, without trusting any model. It is a CUSUM test.

    A right answer earns the tolerated share of credit and a wrong one costs 1, so a route that is
    wrong more often than that runs into debt, and closes. What it would have served is then judged
    for free, as any miss is. A closed route is thus judged many times as often as an open one, so
    it must earn well beyond its debt to reopen, or chance alone would keep it serving.

    After a wrong answer the next few hits are all audited, which tells a slip from a change within
    a handful of requests.
    """

    __slots__ = ("_credit", "_follow_ups", "_served", "closed", "judged", "verdicts")

    def __init__(self) -> None:
        self.closed = False
        self._credit = 0.0
        self.judged = False
        self.verdicts = 0  # right ones, halved by each wrong one
        self._follow_ups = 0
        self._served = 0  # by this process, since its last audit

    @property
    def proven(self) -> bool:
        """Whether it has been right often enough lately for a route that starts with no trust."""
        return not self.closed and self.verdicts >= _VERDICTS_TO_PROVE

    def audit(self, spared: bool, follow_up: bool, every: bool = False) -> int | None:
        """Count a would-be hit. If it is to be audited, the hits that it speaks for."""
        widened = 0 if self._credit <= _CLOSES_AT / 2 else self.verdicts // _VERDICTS_TO_WIDEN
        gap = 0 if every else min(_FIRST_GAP + widened, _WIDEST_GAP)
        if spared or (self._served < gap and not (follow_up and self._follow_ups)):
            self._served += 1
            return None
        self._follow_ups = max(self._follow_ups - 1, 0)
        served, self._served = self._served, 0
        return served

    def record(self, right: bool | None, tolerance: float) -> None:
        """Count a verdict. An unsure one earns no trust, so it does not thin the audits."""
        self.judged = True
        if right:
            self.verdicts += 1
            self._credit = min(self._credit + tolerance, _MOST_CREDIT)
            self.closed &= self._credit < _REOPENS_AT
        elif right is not None:
            self.verdicts //= 2
            self._follow_ups = _FOLLOW_UPS
            self._credit = max(self._credit - 1 + tolerance, _CLOSES_AT)
            self.closed |= self._credit <= _CLOSES_AT


@dataclass(slots=True)
class VerifierRecord:
    """How the calls to a verifier have gone in one pool, in this process."""

    requests: int = 0  # that it might have been asked about
    picks: int = 0
    fruitless: int = 0  # calls since its last pick


class Repeats:
    """How often the origin disagrees with its own last answer to the very same question."""

    __slots__ = ("_verdicts", "at_least")

    def __init__(self) -> None:
        self._verdicts: deque[bool] = deque(maxlen=_REPEATS_KEPT)
        self.at_least = 0.0  # the lower end of the share's interval

    def __len__(self) -> int:
        return len(self._verdicts)

    @property
    def share(self) -> float | None:
        """None until there are repeats enough."""
        return self._verdicts.count(False) / len(self) if len(self) >= _FEWEST_REPEATS else None

    def add(self, agreed: bool) -> None:
        self._verdicts.append(agreed)
        self.at_least = wilson(self.share, len(self))[0] if self.share else 0.0


class Ledger:
    """The latest audits of all pools. Each weighs as much as the hits it was drawn from."""

    def __init__(self) -> None:
        self.repeats = Repeats()
        self._audits: deque[Audit] = deque(maxlen=_AUDITS_IN_THE_ESTIMATE)

    def add(self, audit: Audit) -> None:
        if audit.served is not None and audit.route is not Route.SECOND_LOOK:
            self._audits.append(audit)

    def estimate(self, marked_wrong: int) -> Estimate:
        """The interval holds however the unsure audits would have gone."""
        verdicts = [audit.right for audit in self._audits]
        counts = len(verdicts), verdicts.count(False), verdicts.count(None), marked_wrong
        own = self.repeats.share, len(self.repeats)
        drawn = [(audit.served, audit.right) for audit in self._audits if audit.served]
        if sum(right is not None for _, right in drawn) < _FEWEST_VERDICTS:
            return Estimate(None, None, None, *counts, *own)
        total = sum(served for served, _ in drawn)
        wrong, unsure = (sum(n for n, right in drawn if right is v) for v in (False, None))
        effective = total**2 / sum(served**2 for served, _ in drawn)  # Kish's sample size
        low, high = (
            wilson(wrong / total, effective)[0],
            wilson((wrong + unsure) / total, effective)[1],
        )
        return Estimate(wrong / (total - unsure), low, high, *counts, *own)
