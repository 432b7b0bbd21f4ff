"""The measured wrong share of inexact hits."""

import math
from dataclasses import dataclass

_Z = 1.96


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


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share that was seen in `count` trials."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(centre - reach, share)), min(1.0, max(centre + reach, share))
