"""Keeps what this process holds true to the store.

`LogFollower` reads the store's log of changes, and so knows whether a local copy is still good.
`LiveEntries` reads entries, including those that this process has yet to write.
"""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from askonce.engine.keys import Keys
from askonce.errors import StoreError
from askonce.runtime.inline import before_waiting
from askonce.stores.base import (
    COUNTER_SECONDS,
    ChangeLog,
    Changes,
    Entry,
    Position,
    Store,
    Tombstone,
    Written,
)
from askonce.stores.tombstones import RecentTombstones

# A tombstone that no entry bears. It tells every process to read the new corrections.
CORRECTIONS_NOTICE = "corrections"
NEWEST_PENDING = 8  # of a scope, which a semantic search compares besides those in the index

# How long a request waits for another thread's reading of the log.
_PATIENCE = 0.2
_PATIENCE_AT_START = 1.0  # connecting takes several round trips
_FOLLOW_SECONDS = 0.1
_WRITES_REMEMBERED = 10_000
_LARGE_VALUE = 64 * 2**10  # bytes; checking a larger one would hold up an event loop
# Time services often correct a clock by less than this, which is let pass.
_LEAST_CLOCK_STEP = 1.0


class View(NamedTuple):
    """The store as a request finds it when it begins."""

    keys: Keys
    position: Position
    last_tombstone: int  # no invalidation so far has a higher number


class Listener(Protocol):
    """A part that derives something from the store, and must hear when the store changes."""

    def restarted(self, new_epoch: bool) -> None:
        """The store was reached for the first time, or our place in its log was lost."""

    def changed(self, changes: Changes) -> None: ...


class _ClockStep(NamedTuple):
    seconds: float  # how far the clock went back
    to: float
    number: int  # the log's position at that moment


class LogFollower:
    """Follows the store's log, and remembers its recent invalidations and writes.

    Local copies may be served only while the follower is `trusted`: it has read the log lately,
    the invalidation counter has not moved, and the clock has not stepped back.
    """

    def __init__(
        self, store: Store, keys_for: Callable[[bytes], Keys], clock: Callable[[], float]
    ) -> None:
        self.listeners: list[Listener] = []
        self.when_connected: Callable[[], object] = lambda: None
        self.view: View | None = None  # None until the store has been reached
        self.generation = 0  # rises whenever any local copy may have died
        self._read_counter: Callable[[], int] = store.log.invalidation_counter if store.log else int
        self._counter_seen: int | None = None  # at the last complete reading of the log
        self.trusted_from = self.trusted_until = 0.0
        self.checked_at = self.checked_until = 0.0  # in between, `recheck` is known to hold
        # Only a clock that keeps fine and true time can tell how old a reading of the counter is.
        is_fine = clock is time.time and time.get_clock_info("time").resolution <= 1e-6
        self._reuse_seconds = COUNTER_SECONDS if is_fine else 0.0
        self.clock_steps: deque[_ClockStep] = deque(maxlen=16)  # newest first
        self._store = store
        self._keys_for = keys_for
        self._clock = clock
        self._clock_read = 0.0
        self._clock_lock = threading.Lock()
        self._reading = threading.Lock()
        self._closed = False
        self._epoch: int | None = None
        self._oldest_generation = 0
        self._tombstones = RecentTombstones()
        self._writes: OrderedDict[bytes, tuple[int, int]] = OrderedDict()  # number and revision
        self._writes_from = 0

    def now(self) -> float:
        """Read the clock. If it has stepped back, drop the local copies and note by how much."""
        with self._clock_lock:
            now, steady = self._clock(), time.monotonic()
            if now < self.trusted_from:
                expected = self.trusted_from + _LEAST_CLOCK_STEP + steady - self._clock_read
                number = self.view.position.number if self.view else 0
                self.clock_steps.appendleft(_ClockStep(expected - now, now, number))
                self._oldest_generation = self.generation = self.generation + 1
                self.distrust()
            self.trusted_from, self._clock_read = now - _LEAST_CLOCK_STEP, steady
        return now

    def trusted(self, now: float) -> bool:
        return now < self.trusted_until and self._read_counter() == self._counter_seen

    def recheck(self, now: float) -> bool:
        """`trusted` for the fast path, which may then rely on it for a few microseconds."""
        if now < self.trusted_from or not self.trusted(now):
            return False
        self.checked_at, self.checked_until = now, now + self._reuse_seconds
        return True

    def known_generation(self) -> int | None:
        """The generation, or None if the log may hold news that has not been read."""
        return self.generation if self.trusted(self.now()) else None

    def distrust(self) -> None:
        """Serve no local copy until the log has been read again."""
        self.trusted_until, self.checked_until, self._counter_seen = 0.0, 0.0, None

    def current_view(self) -> View:
        """The store's keys and position. It does I/O only if the store is known to have changed."""
        if self._closed:
            raise StoreError("the cache is closed")
        if self._store.log is None:
            return self._restart()
        if view := self._unchanged_view():
            return view
        before_waiting()
        if self.view and self._counter_seen is None:
            # The store may be away. This call has a request's timeout, and the log's is longer.
            self._store.head()
        if not self._reading.acquire(timeout=_PATIENCE if self.view else _PATIENCE_AT_START):
            raise StoreError("the store's log is slow to answer")
        try:  # the thread that we waited for may have read it for us
            return self._unchanged_view() or self._read(self._store.log)
        finally:
            self._reading.release()

    def _unchanged_view(self) -> View | None:
        return self.view if self._read_counter() == self._counter_seen else None

    def catch_up(self) -> View:
        """Read the log to its end, and tell the listeners."""
        if self._store.log is None:
            return self._restart()
        with self._reading:
            return self._read(self._store.log)

    def follow(self) -> None:
        """One turn of the follower thread: catch up, then wait for news."""
        try:
            if self._store.log:
                self._store.log.wait(self.catch_up().position, _FOLLOW_SECONDS)
        except Exception:
            time.sleep(_FOLLOW_SECONDS)
            raise

    def invalidate(self, tombstones: Sequence[str]) -> View:
        """Record the tombstones in the store, and heed them here before returning."""
        try:
            self._store.invalidate(tombstones)
            return self.catch_up()
        except StoreError:
            self.distrust()  # the caller learns that it failed, and we at least serve no copy
            raise

    def close(self) -> None:
        self._closed = True
        self.distrust()

    def invalidated(self, tombstones: Callable[[], Iterable[str]], since: int) -> bool:
        """Whether the log shows one of these tombstones after that number."""
        return self._tombstones.latest > since and self._tombstones.kill(tombstones(), since)

    def kills(self, entry: Entry) -> bool:
        """Whether an entry that is not in the store yet has been invalidated."""
        return entry.epoch == self._epoch and self.invalidated(
            entry.tombstones, entry.start_sequence
        )

    def vouches_for(self, entry: Entry) -> bool:
        """Whether an entry that is not in the store yet may be served."""
        return entry.epoch == self._epoch and self.trusted(self.now()) and not self.kills(entry)

    def spares(self, generation: int, tombstones: Callable[[], Iterable[str]], since: int) -> bool:
        """Whether a local copy is still good.

        It was good in that `generation` and at log number `since`, and these `tombstones` would
        kill it.
        """
        return generation >= self._oldest_generation and not self.invalidated(tombstones, since)

    def remembers(self, position: Position) -> bool:
        """Whether every change after this position is still known."""
        return position.epoch == self._epoch and position.number >= self._writes_from

    def revision_since(self, key: bytes, position: Position) -> int | None:
        """The revision last written under a key, if that came after this position."""
        number, revision = self._writes.get(key, (0, 0))
        return revision if position.epoch == self._epoch and number > position.number else None

    def _read(self, log: ChangeLog) -> View:
        view = self.view or self._restart()
        while True:
            counter, began = log.invalidation_counter(), self.now()
            if (changes := log.read(view.position)) is None:
                self.distrust()
                view = self._restart()
                continue
            self._note(changes)
            for listener in self.listeners:
                listener.changed(changes)
            view = self.view = View(view.keys, changes.position, self._tombstones.latest)
            if not changes.more:
                self.trusted_until, self._counter_seen = began + log.staleness, counter
                return view

    def _note(self, changes: Changes) -> None:
        for number, change in changes.changes:
            if isinstance(change, Tombstone):
                self._tombstones.add(change.name, number)
                self.generation += 1
            elif isinstance(change, Written):
                self._writes[change.key] = number, change.revision
                self._writes.move_to_end(change.key)
                if len(self._writes) > _WRITES_REMEMBERED:
                    self._writes_from = next(iter(self._writes.values()))[0]
                    self._writes.popitem(last=False)

    def _restart(self) -> View:
        """Start from the store's present position. Without a log, every request does."""
        old, (position, salt) = self.view, self._store.head()
        keys = old.keys if old and old.keys.salt == salt else self._keys_for(salt)
        new_epoch = old is not None and old.position.epoch != position.epoch
        if new_epoch:
            self.clock_steps.clear()
        if self._store.log:
            self._epoch, self._writes_from = position
            self._tombstones, self._writes = RecentTombstones(floor=position.number), OrderedDict()
            self._oldest_generation = self.generation = self.generation + 1
        view = self.view = View(keys, position, position.number)
        if old is None:
            self.when_connected()
        if old is None or new_epoch or self._store.log:
            for listener in self.listeners:
                listener.restarted(new_epoch)
        return view


class LiveEntries:
    """Reads unexpired entries: those in the store, and the pending ones on their way to it."""

    def __init__(self, store: Store, follower: LogFollower) -> None:
        self._store = store
        self._follower = follower
        self._stale = False
        self._lock = threading.Lock()
        self._pending: dict[bytes, Entry] = {}  # under both key and alias
        self._pending_in: dict[bytes, dict[bytes, Entry]] = {}  # by scope, if they have an alias

    def with_expired(self) -> "LiveEntries":
        """A reader of the same entries, and of the expired ones that are still kept."""
        reader = copy(self)
        reader._stale = True
        return reader

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        return self._read(keys, self._store.get)

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        """The newest entry of each normal form."""
        return self._read(aliases, self._store.find)

    def _read(
        self, names: Sequence[bytes], fetch: Callable[[Sequence[bytes]], list[Entry | None]]
    ) -> list[Entry | None]:
        if not self._pending:
            found = fetch(names) if names else []
        else:
            found = [self._unwritten(name) for name in names]
            if lacking := [name for name, entry in zip(names, found, strict=True) if not entry]:
                fetched = iter(fetch(lacking))
                found = [entry or next(fetched) for entry in found]
        if any(entry and len(entry.value) > _LARGE_VALUE for entry in found):
            before_waiting()
        now = self._follower.now()
        if self._follower.clock_steps:
            found = [entry and self._on_this_clock(entry, now) for entry in found]
        return [e if e and (now < e.expires or self._stale) else None for e in found]

    def _unwritten(self, name: bytes) -> Entry | None:
        entry = self._pending.get(name)
        if entry is None or not self._follower.vouches_for(entry):
            return None
        return self._pending.get(entry.key, entry)

    def _on_this_clock(self, entry: Entry, now: float) -> Entry:
        """Move an entry's times back by each step that the clock has taken since it was made."""
        back = 0.0
        for step in tuple(self._follower.clock_steps):
            if entry.start_sequence >= step.number and step.to <= entry.created <= now + back:
                break
            back += step.seconds
        return replace(entry, created=entry.created - back, expires=entry.expires - back)

    def superseded(self, key: bytes, entry: Entry) -> bool:
        """Whether something newer than this entry is on its way under that key."""
        pending = self._pending.get(key)
        return pending is not None and pending.revision != entry.revision

    def newest_pending(self, scope: bytes) -> list[Entry]:
        """Entries that the index may not have yet."""
        with self._lock:
            return list(islice(reversed(self._pending_in.get(scope, {}).values()), NEWEST_PENDING))

    def add_pending(self, entry: Entry) -> None:
        with self._lock:
            self._pending[entry.key] = entry
            if entry.alias is not None:
                self._pending[entry.alias] = entry
                self._pending_in.setdefault(entry.scope, {})[entry.key] = entry

    def remove_pending(self, entries: Iterable[Entry]) -> None:
        with self._lock:
            for entry in entries:
                for name in (entry.key, entry.alias):
                    if name is not None and self._pending.get(name) is entry:
                        del self._pending[name]
                in_scope = self._pending_in.get(entry.scope, {})
                if in_scope.get(entry.key) is entry:
                    del in_scope[entry.key]
                    if not in_scope:
                        del self._pending_in[entry.scope]
