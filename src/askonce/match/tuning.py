"""Every value in `match/` that was chosen by measurement, each with two others to try.

`python -m benchmarks.tuning sweep` shows what moving each one costs. So read a value from `TUNING`
where it is used, and never copy it at import. Bounds on memory and storage formats are not tuned,
and stay beside their code.
"""

from dataclasses import dataclass, field
from typing import TypeVar

Number = TypeVar("Number", int, float)


def tuned(value: Number, lower: Number, higher: Number) -> Number:
    """A field of `Tuning`, with the values that the sweep tries in its place."""
    return field(default=value, metadata={"tried": (lower, higher)})


@dataclass(frozen=True, slots=True)
class Tuning:
    """The tuned values, by the part that reads them."""

    # Gates and context items

    # Rules and coverage

    # The vote
    kernel_sharpness: float = tuned(1.5, 0.75, 2.25)  # per unit of cosine


TUNING = Tuning()
