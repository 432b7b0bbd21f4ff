"""Notices when the origin's figures may have changed, however its answers are worded.

One fact ("1-3 working days") runs through many groups, and few of their answers state it, so no
single group can be sure that it has changed. The pool can be: once the origin has twice given a new
figure for a unit, the older figures for that unit are unconfirmed until it states them again. An
answer that holds such a figure is not reused. If the figure still holds, that costs about one miss.
"""

from cachetools import FIFOCache

from askonce.match.judge import Sketch
from askonce.match.judge.reading import quantities_of

_NEWCOMER = 2  # statements; a figure given once is often one asker's own
_USUAL = 3  # statements; a rarer figure might never be stated again, changed or not
_MOST_FIGURES = 5000
_FIGURE_BYTES = 200


class Figures:
    """When one pool's origin last stated each figure, counted in answers."""

    __slots__ = ("_answers", "_newcomers", "_stated")

    def __init__(self) -> None:
        self._answers = 0
        self._stated: FIFOCache[str, tuple[int, int]] = FIFOCache(_MOST_FIGURES)  # how often, when
        self._newcomers: FIFOCache[str, int] = FIFOCache(_MOST_FIGURES)  # when a unit last got one

    @property
    def size(self) -> int:
        return (len(self._stated) + len(self._newcomers)) * _FIGURE_BYTES

    def add(self, answer: Sketch) -> None:
        """Count an answer of the origin."""
        self._answers += 1
        for fact in quantities_of(answer):
            count = self._stated.get(fact, (0, 0))[0] + 1
            self._stated[fact] = count, self._answers
            if count == _NEWCOMER:
                self._newcomers[fact[0]] = self._answers

    def are_confirmed(self, answer: Sketch) -> bool:
        """Whether no usual figure in the answer has had a newcomer since it was last stated."""
        for fact in quantities_of(answer):
            count, last = self._stated.get(fact, (0, 0))
            if count >= _USUAL and last < self._newcomers.get(fact[0], 0):
                return False
        return True
