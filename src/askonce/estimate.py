"""The measured wrong share of inexact hits."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Estimate:
    """`share`, `low` and `high` (a 95% interval) are None until something has been measured."""

    share: float | None = None
    low: float | None = None
    high: float | None = None
    audits: int = 0
    wrong: int = 0
    unsure: int = 0
    marked_wrong: int = 0
