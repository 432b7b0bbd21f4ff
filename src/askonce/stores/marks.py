"""A bounded record of invalidations."""

from collections import OrderedDict
from collections.abc import Iterable

from askonce.stores.base import EVERYTHING


class Marks:
    """The latest number of each tombstone. One thread may add while others ask.

    When it is full, the oldest one turns into a floor that kills everything older, so
    forgetting errs towards a miss.
    """

    def __init__(self, floor: int = 0, limit: int = 100_000) -> None:
        self.floor = floor
        self.latest = floor
        self._limit = limit
        self._numbers: OrderedDict[str, int] = OrderedDict()

    def add(self, mark: str, number: int) -> None:
        """Note a tombstone. They must arrive in the order of their numbers."""
        self.latest = number
        if mark == EVERYTHING:
            self.floor = number
            self._numbers.clear()
            return
        self._numbers[mark] = number
        self._numbers.move_to_end(mark)
        if len(self._numbers) > self._limit:
            self.floor = max(self.floor, next(iter(self._numbers.values())))
            self._numbers.popitem(last=False)

    def kill(self, marks: Iterable[str], stamp: int) -> bool:
        """Whether any of these tombstones was recorded after the start sequence."""
        # The floor is read last, since it rises before a mark is forgotten.
        return any(self._numbers.get(mark, 0) > stamp for mark in marks) or self.floor > stamp
