"""Has the store remove the text of what was invalidated."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec

from askonce.engine.coherence import LogFollower
from askonce.errors import StoreError
from askonce.runtime.worker import Worker
from askonce.stores import excerpts
from askonce.stores.base import Store, Topic

_SECONDS_TO_GATHER = 1.0
# A purge may read the whole store, so it gets this share of the time at most.
_SHARE_OF_TIME = 0.02

# A note: the epoch of an invalidation, and those of its tombstones that erase training events.
_decode = msgspec.msgpack.Decoder(tuple[int, list[str]]).decode


class Purger:
    """Purges soon after this process's invalidations, in the background.

    Each invalidation also leaves a note in the journal, which the purge deletes. A process that
    starts and finds notes purges for the one that died.
    """

    def __init__(
        self, store: Store, follower: LogFollower, failed: Callable[[Exception], object]
    ) -> None:
        self.worker: Worker[None] = Worker("purge", self._work, failed)
        self._store = store
        self._follower = follower
        self._lock = threading.Lock()
        self._owed: set[bytes] = set()  # our own notes, which the journal may have lost
        self._due = math.inf
        self._rested = 0.0

    def owe(self, tombstones: Iterable[str] = ()) -> None:
        """These tombstones have just been recorded."""
        epoch = self._follower.view.position.epoch if self._follower.view else 0
        note = msgspec.msgpack.encode((epoch, [*filter(excerpts.names_an_owner, tombstones)]))
        self._owed.add(note)
        if self._store.log:  # a store with none may charge for a scan, so `purge` must be called
            with suppress(StoreError):
                self._store.journal.append(Topic.PURGES, [note])
            self.plan()

    def plan(self) -> None:
        """Purge soon, if by then there are notes."""
        self._due = min(self._due, max(time.monotonic() + _SECONDS_TO_GATHER, self._rested))

    def wake_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = math.inf
            self.worker.offer(None)

    def purge(self, *, for_others: bool = False) -> None:
        """Purge now, if this process owes that. Raises `StoreError`."""
        with self._lock:
            if not (self._owed or for_others):
                return
            owed = self._owed.copy()
            self._owed -= owed  # first, as another thread may invalidate meanwhile
            try:
                self._purge(owed)
            except BaseException:
                self._owed |= owed
                raise

    def _purge(self, owed: set[bytes]) -> None:
        store = self._store
        pages = excerpts.pages(store, Topic.PURGES)
        noted = {number: note for page in pages for number, note in page.items()}
        if notes := [*map(_decode, {*owed, *noted.values()})]:
            # A new epoch has no tombstones, but it keeps the training events.
            epoch = store.head().position.epoch
            if lost := {name for began, names in notes if began != epoch for name in names}:
                self._follower.invalidate(sorted(lost))
            store.purge()
            store.journal.delete(Topic.PURGES, list(noted))

    def _work(self, _: list[None]) -> None:
        began = time.monotonic()
        try:
            self.purge(for_others=True)
        finally:
            now = time.monotonic()
            self._rested = now + max((now - began) / _SHARE_OF_TIME, _SECONDS_TO_GATHER)
            if self._owed:
                self._due = self._rested
