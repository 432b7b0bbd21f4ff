"""What became of each request, and the totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from askonce.diagnosis.diagnoser import Difference
from askonce.estimate import wilson
from askonce.kinds import Cause, Tier
from askonce.match.judge import Verdict


class Served(NamedTuple):
    """A hit has a tier, and a verdict if it could be checked. A miss has a cause."""

    tier: Tier | None = None
    cause: Cause | None = None
    verdict: Verdict | None = None
    source: int = -1  # the row whose answer was served
    confidence: float = 0.0
    differences: tuple[Difference, ...] = ()  # from an earlier request with the same question


@dataclass(frozen=True, slots=True)
class Wrong:
    """How many hits were wrong. `share` is of those found right or wrong, not of the unsure."""

    wrong: int
    right: int
    unsure: int

    @classmethod
    def among(cls, served: Sequence[Served]) -> "Wrong":
        counts = Counter(each.verdict for each in served)
        return cls(counts[Verdict.DISAGREE], counts[Verdict.AGREE], counts[Verdict.UNSURE])

    @property
    def checked(self) -> int:
        return self.wrong + self.right

    @property
    def share(self) -> float | None:
        return self.wrong / self.checked if self.checked else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        return wilson(self.wrong / self.checked, self.checked) if self.checked else (0.0, 1.0)

    def as_dict(self) -> dict[str, Any]:
        interval = self.interval if self.checked else None
        counts = {"wrong": self.wrong, "right": self.right, "unsure": self.unsure}
        return counts | {"share": self.share, "interval": interval}

    def __str__(self) -> str:
        unsure = f"; {self.unsure:,} unsure" if self.unsure else ""
        if not self.checked:
            return f"unmeasured{unsure}"
        low, high = self.interval
        interval = f"95% interval {low:.1%} to {high:.1%}"
        return f"{self.wrong:,} of {self.checked:,} ({self.share:.2%}, {interval}){unsure}"


class Score:
    """The totals of one replay."""

    def __init__(self, served: Sequence[Served]) -> None:
        self.requests = len(served)
        self.by_tier = {tier.value: sum(each.tier is tier for each in served) for tier in Tier}
        self.by_cause = dict(Counter(str(e.cause) for e in served if e.cause).most_common())
        self.hits = sum(self.by_tier.values())
        self.hit_rate = self.hits / max(self.requests, 1)
        self.all = Wrong.among(served)
        # No setting changes what an exact repeat is served, so budgets are about the rest.
        self.inexact = Wrong.among([each for each in served if each.tier is not Tier.EXACT])

    def as_dict(self) -> dict[str, Any]:
        return {
            "requests": self.requests,
            "hits": self.hits,
            "hit_rate": self.hit_rate,
            "by_tier": self.by_tier,
            "by_cause": self.by_cause,
            "all_hits": self.all.as_dict(),
            "inexact_hits": self.inexact.as_dict(),
        }
