"""Shares the interpreter between semantic searches and a gateway's exact hits."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from askonce.encoders.turns import Turns
from askonce.engine.tier import MemoryTier

T = TypeVar("T")

_REMOTE_SEARCHES = 64
_REST_FOR_A_HIT = 0.0005
_LONGEST_REST = 0.025


class Searches:
    """Lets few run at once: more would finish no sooner.

    Each search, and the miss that it may end in, takes as long as a hundred exact hits. So the next
    one waits in proportion to the hits that the last one got in the way of. With few hits, or few
    searches, nobody waits.
    """

    def __init__(self, tier: MemoryTier, places: int | None, patience: float) -> None:
        """`places` is None where a search spends its time waiting for a server."""
        self._tier = tier
        self._turns = Turns(places or _REMOTE_SEARCHES, queued_for_each=math.inf)
        self._rest = _REST_FOR_A_HIT if places else 0.0
        self._patience = patience
        self._not_before = 0.0

    def run(self, search: Callable[[], T]) -> T:
        """Raises `EncoderError` if no turn comes in time."""
        self._turns.take(self._patience, patient=False)
        try:
            if (rest := self._not_before - time.monotonic()) > 0:
                time.sleep(rest)
            before = self._tier.replies_sent
            found = search()
            if hindered := self._tier.replies_sent - before:
                self._not_before = time.monotonic() + min(hindered * self._rest, _LONGEST_REST)
            return found
        finally:
            self._turns.give_back()
