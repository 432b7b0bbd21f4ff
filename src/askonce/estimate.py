"""The measured wrong share of inexact hits."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

_Z = 1.96
_MOST_MORE = 100_000  # verdicts


@dataclass(frozen=True, slots=True)
class Estimate:
    """What audits say. The shares are None until there are verdicts enough to speak of one."""

    share: float | None = None  # of the audits with a verdict
    # A 95% interval, which holds however the unsure audits would have gone.
    low: float | None = None
    high: float | None = None
    audits: int = 0
    wrong: int = 0
    unsure: int = 0
    marked_wrong: int = 0
    # How often the origin disagrees with itself. `share` includes it.
    own_share: float | None = None
    repeats: int = 0  # the questions answered twice that `own_share` rests on


@dataclass(frozen=True, slots=True)
class WrongRate:
    """A wrong share, and how it stands to the budget. Only a whole 95% interval settles that."""

    verdicts: int
    wrong: int
    share: float | None  # these three are None while nothing can be said
    low: float | None
    high: float | None
    budget: float
    standing: Literal["within", "over", "unknown"]
    # How many more verdicts would settle it, if they went as these did. None if no number would.
    more: int | None

    def verdict(self) -> str:
        """The standing, in words."""
        if self.standing != "unknown":
            return f"{self.standing} the budget"
        if self.more is None:
            return "not yet known, and more verdicts like these would not settle it"
        verdicts = "verdict" if self.more == 1 else "verdicts"
        return f"not yet known; about {self.more:,} more {verdicts} would settle it"

    @classmethod
    def of_counts(cls, verdicts: int, wrong: int, budget: float) -> "WrongRate":
        """From verdicts on hits that were all equally likely to be judged."""
        if verdicts <= 0:
            return cls._judged(0, 0, 0, None, budget)
        share = wrong / verdicts
        return cls._judged(verdicts, wrong, 0, (share, *_interval(share, share, verdicts)), budget)

    @classmethod
    def of_audits(cls, audits: Estimate, budget: float) -> "WrongRate":
        known = None
        if not (audits.share is None or audits.low is None or audits.high is None):
            known = audits.share, audits.low, audits.high
        return cls._judged(audits.audits, audits.wrong, audits.unsure, known, budget)

    @classmethod
    @lru_cache(256)  # most rows of a report have the same few counts
    def _judged(
        cls,
        count: int,
        wrong: int,
        unsure: int,
        known: tuple[float, float, float] | None,
        budget: float,
    ) -> "WrongRate":
        share, low, high = known or (None, None, None)
        if known and (known[2] <= budget or known[1] > budget):
            standing: Literal["within", "over"] = "within" if known[2] <= budget else "over"
            return cls(count - unsure, wrong, share, low, high, budget, standing, 0)
        least = wrong / max(count, 1) if share is None else share
        most = min(least + unsure / max(count, 1), 1.0)

        def settles(more: int) -> bool:
            then_low, then_high = _interval(least, most, count + more)
            return then_high <= budget or then_low > budget

        more = 1 + bisect_left(range(1, _MOST_MORE + 1), True, key=settles)
        needed = more if more <= _MOST_MORE else None
        return cls(count - unsure, wrong, share, low, high, budget, "unknown", needed)


def _interval(least: float, most: float, count: int) -> tuple[float, float]:
    """Wilson's lower end lies too high for a rare event, so it gets a continuity correction."""
    return wilson(max(least - 0.5 / count, 0.0), count)[0], wilson(most, count)[1]


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share that was seen in `count` trials."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(centre - reach, share)), min(1.0, max(centre + reach, share))
