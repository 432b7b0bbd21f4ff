"""Spares a pool that learns nothing the cost of judging every answer.

Judging is the largest part of a miss's work, and is wasted where each question has its own answer.
So a pool keeps the share of its recent answers that the group which ranked first had predicted.
While that is too low for hits to come of it, only a sample is judged, which shows when it rises.
"""

from askonce.match.tuning import TUNING

_WINDOW = 256  # answers
_FIRST_SHARE = 0.1  # so that at least the first 400 answers are judged
_ONE_IN = 8


class Sampler:
    """Chooses by counting, so that runs repeat. For the learner's thread."""

    __slots__ = ("_offered", "_share")

    def __init__(self) -> None:
        self._share = _FIRST_SHARE
        self._offered = 0

    @property
    def judges_all(self) -> bool:
        return self._share >= TUNING.least_predicted

    def draw(self, needed: bool) -> int:
        """How many answers the next one stands for, or 0 if it is not to be judged."""
        self._share -= self._share / _WINDOW
        if needed or self.judges_all:
            return 1
        self._offered += 1
        return 0 if self._offered % _ONE_IN else _ONE_IN

    def count_predicted(self, answers: int) -> None:
        self._share += answers / _WINDOW
