"""Keeps the audits' verdicts, and estimates the wrong share from them."""

from collections import deque
from dataclasses import dataclass

from askonce.estimate import Estimate, wilson
from askonce.match.gate import Route
from askonce.match.learner.events import Audit

_FEWEST_VERDICTS = 30  # with fewer, the interval is wider than ten times a usual budget
_AUDITS_IN_THE_ESTIMATE = 5000
_REPEATS_KEPT = 200
_FEWEST_REPEATS = 20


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
        low, _ = wilson(wrong / total, effective)
        _, high = wilson((wrong + unsure) / total, effective)
        return Estimate(wrong / (total - unsure), low, high, *counts, *own)
