"""A bounded record of invalidations."""

from collections import OrderedDict
from collections.abc import Iterable

from askonce.stores.base import EVERYTHING


class RecentTombstones:
    """The latest number of each tombstone. One thread may add while others ask.

    When it is full, the oldest one turns into a floor that kills everything older, so
    forgetting errs towards a miss.
    """

    def __init__(self, floor: int = 0, limit: int = 100_000) -> None:
        self.floor = floor
        self.latest = floor
        self._limit = limit
        self._numbers: OrderedDict[str, int] = OrderedDict()

    def add(self, tombstone: str, number: int) -> None:
        """Note a tombstone. They must arrive in the order of their numbers."""
        self.latest = number
        if tombstone == EVERYTHING:
            self.floor = number
            self._numbers.clear()
            return
        self._numbers[tombstone] = number
        self._numbers.move_to_end(tombstone)
        if len(self._numbers) > self._limit:
            self.floor = max(self.floor, next(iter(self._numbers.values())))
            self._numbers.popitem(last=False)

    def kill(self, tombstones: Iterable[str], start_sequence: int) -> bool:
        """Whether any of these tombstones was recorded after the start sequence."""
        # The floor is read last, since it rises before a tombstone is forgotten.
        return (
            any(self._numbers.get(tombstone, 0) > start_sequence for tombstone in tombstones)
            or self.floor > start_sequence
        )
