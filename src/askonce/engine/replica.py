"""Follows the store's log, to know the present position and keep the memory tier true."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

from askonce.engine.keys import Keys
from askonce.engine.tier import MemoryTier
from askonce.errors import StoreError
from askonce.stores.base import ChangeLog, Changes, Head, Position, Store

# How long a request waits for another thread's reading of the log.
_PATIENCE = 0.2
_FOLLOW_SECONDS = 0.1


class View(NamedTuple):
    """The store as a request finds it when it begins."""

    keys: Keys
    position: Position
    last_mark: int  # no invalidation so far has a higher number


class Listener(Protocol):
    def restarted(self, new_epoch: bool) -> None:
        """The store was reached for the first time, or our place in its log was lost."""

    def changed(self, changes: Changes) -> None: ...


class Replica:
    def __init__(
        self,
        store: Store,
        tier: MemoryTier,
        keys_for: Callable[[bytes], Keys],
        listener: Listener,
        clock: Callable[[], float],
    ) -> None:
        self._store = store
        self._log = store.log
        self._tier = tier
        self._keys_for = keys_for
        self._listener = listener
        self._clock = clock
        self._lock = threading.Lock()
        self._view: View | None = None
        self._closed = False

    @property
    def started(self) -> bool:
        return self._view is not None

    @property
    def ready(self) -> View | None:
        """The view, if it can be had without I/O."""
        return None if self._log is None or self._tier.alarmed else self._view

    def view(self) -> View:
        if self._closed:
            raise StoreError("the cache is closed")
        if self._log is None:
            return self._adopt(self._store.head())
        return self.ready or self._catch_up(self._log, _PATIENCE)

    def catch_up(self) -> View:
        return self.view() if self._log is None else self._catch_up(self._log, -1)

    def follow(self) -> None:
        """One turn of the follower thread."""
        if self._log is not None:
            self._log.wait(self.catch_up().position, _FOLLOW_SECONDS)

    def distrust(self) -> None:
        """Serve no local copy until the log has been read again."""
        self._tier.trust(0.0, 0)

    def close(self) -> None:
        self._closed = True
        self._tier.reset(None)

    def _catch_up(self, log: ChangeLog, timeout: float) -> View:
        if not self._lock.acquire(timeout=timeout):
            raise StoreError("the store's log is slow to answer")
        try:
            view = self._view or self._adopt(self._store.head())
            while True:
                alarm, began = log.alarm[0], self._clock()
                changes = log.read(view.position)
                if changes is None:
                    self._tier.reset(None)
                    view = self._adopt(self._store.head())
                    continue
                self._tier.apply(changes)
                self._listener.changed(changes)
                view = self._view = View(view.keys, changes.position, self._tier.last_mark)
                if not changes.more:
                    self._tier.trust(began + log.staleness, alarm)
                    return view
        finally:
            self._lock.release()

    def _adopt(self, head: Head) -> View:
        old = self._view
        keys = old.keys if old and old.keys.salt == head.salt else self._keys_for(head.salt)
        new_epoch = old is not None and old.position.epoch != head.position.epoch
        if self._log is not None:
            self._tier.reset(head.position)
        self._view = View(keys, head.position, head.position.number)
        if old is None or new_epoch or self._log is not None:
            self._listener.restarted(new_epoch)
        return self._view
