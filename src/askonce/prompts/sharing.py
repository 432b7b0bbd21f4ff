"""Tells a knowledge base's passages from a customer's record."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

from askonce.prompts.passages import Passage

_FEWEST_ASKERS = 4
_MOST_REMEMBERED = 50_000


class _Sightings:
    __slots__ = ("askers", "from_end", "from_start")

    def __init__(self, from_start: int, from_end: int) -> None:
        self.askers: set[int] = set()
        # None once the passage has been seen at another place.
        self.from_start: int | None = from_start
        self.from_end: int | None = from_end

    def add(self, asker: int, from_start: int, from_end: int) -> bool:
        """Whether the passage now counts as shared."""
        if len(self.askers) < _FEWEST_ASKERS:
            self.askers.add(asker)
        if self.from_start != from_start:
            self.from_start = None
        if self.from_end != from_end:
            self.from_end = None
        moves = self.from_start is None and self.from_end is None
        return moves and len(self.askers) == _FEWEST_ASKERS


class SharedPassages:
    """Learns, within one process, which passages many requests share.

    Being seen often is not enough, since so is the record of a customer who asks a lot, or the line
    about a plan that many have. An application puts those at a fixed place, while a retriever ranks
    a passage now here and now there. So a passage must also have moved, counted from either end.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: OrderedDict[int, _Sightings] = OrderedDict()

    def note(self, pool: bytes, asker: str, passages: Sequence[Passage]) -> list[bool]:
        """Which of one request's passages are shared. `asker` is its end user or its question."""
        shared = [False] * len(passages)
        with self._lock:
            for place, passage in enumerate(passages):
                if passage.may_be_shared:
                    name, places = hash((pool, passage.text)), (place, len(passages) - place)
                    self._seen[name] = seen = self._seen.pop(name, None) or _Sightings(*places)
                    shared[place] = seen.add(hash(asker), *places)
            while len(self._seen) > _MOST_REMEMBERED:
                self._seen.popitem(last=False)
        return shared
