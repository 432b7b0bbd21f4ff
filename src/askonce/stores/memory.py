"""A store in this process's memory, bounded in bytes."""

import math
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from askonce.runtime.forks import on_fork
from askonce.runtime.inline import before_waiting
from askonce.stores import excerpts
from askonce.stores.base import (
    EVERYTHING,
    Change,
    Changes,
    Entry,
    Erasable,
    Position,
    Removed,
    StoreHead,
    Tombstone,
    Written,
    bearers_among,
)
from askonce.stores.records import MemoryJournal, MemoryTally, Numbered
from askonce.stores.tombstones import RecentTombstones

_CHANGES_KEPT = 20_000
_PAGE = 2_000
# Python's own overhead for an entry, its names and its place in the index.
_OVERHEAD = 1_200

# One for all memory stores, held across a fork so that the child gets them whole.
_lock = threading.RLock()
on_fork(
    before=_lock.acquire,
    parent=_lock.release,
    child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
)


class MemoryStore:
    """A `Store` in memory, which is its own `ChangeLog`. The least recently read go first."""

    leases = None
    snapshots = None
    staleness = math.inf

    def __init__(self, max_bytes: int, clock: Callable[[], float]) -> None:
        self.journal = MemoryJournal(_lock, max_bytes)
        self.tally = MemoryTally(_lock)
        self._max_bytes = max_bytes
        self._clock = clock
        self._epoch = secrets.randbits(62)
        self._salt = secrets.token_bytes(16)
        self._entries: OrderedDict[bytes, Entry] = OrderedDict()
        self._aliases: dict[bytes, bytes] = {}
        # By a tombstone's hash, the keys that it would kill. Most have one, which needs no set.
        self._bearers: dict[int, bytes | set[bytes]] = {}
        self._tombstones = RecentTombstones()
        self._changes = Numbered[Change](min(_CHANGES_KEPT, max_bytes // 500))
        self._bytes = 0

    @property
    def log(self) -> "MemoryStore":
        return self

    def head(self) -> StoreHead:
        return StoreHead(Position(self._epoch, self._changes.last), self._salt)

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        if not _lock.acquire(blocking=False):  # its holder may be invalidating very many entries
            before_waiting()
            _lock.acquire()
        try:
            found = [self._entries.get(key) for key in keys]
            for entry in filter(None, found):
                self._entries.move_to_end(entry.key)
            return found
        finally:
            _lock.release()

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        return self.get([self._aliases.get(alias, b"") for alias in aliases])

    def put(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            tombstones = entry.tombstones()
            with _lock:
                if not entry.expires:
                    self._remove(entry.key)
                elif entry.epoch == self._epoch and not self._tombstones.kill(
                    tombstones, entry.start_sequence
                ):
                    self._add(entry, tombstones)
                    self._make_room()

    def _add(self, entry: Entry, tombstones: list[str]) -> None:
        self._forget(entry.key)
        self._entries[entry.key] = entry
        self._bytes += entry.size() + _OVERHEAD
        if entry.alias is not None:
            self._aliases[entry.alias] = entry.key
        for tombstone in _hashes(tombstones):
            bearers = self._bearers.setdefault(tombstone, entry.key)
            if isinstance(bearers, set):
                bearers.add(entry.key)
            elif bearers != entry.key:
                self._bearers[tombstone] = {bearers, entry.key}
        self._changes.add(entry.written())

    def _make_room(self) -> None:
        # Nobody reads an expired entry for long, so those gather at the old end.
        now = self._clock()
        for entry in list(islice(self._entries.values(), 2)):
            if entry.kept_until <= now:
                self._remove(entry.key)
        while self._bytes > self._max_bytes:
            self._remove(next(iter(self._entries)))

    def _remove(self, key: bytes) -> None:
        if entry := self._forget(key):
            self._changes.add(Removed(key, entry.scope))

    def _forget(self, key: bytes) -> Entry | None:
        entry = self._entries.pop(key, None)
        if entry is None:
            return None
        self._bytes -= entry.size() + _OVERHEAD
        if entry.alias is not None and self._aliases.get(entry.alias) == key:
            del self._aliases[entry.alias]
        for tombstone in _hashes(entry.tombstones()):
            bearers = self._bearers[tombstone]
            if isinstance(bearers, set) and len(bearers) > 1:
                bearers.remove(key)
            else:
                del self._bearers[tombstone]
        return entry

    def invalidate(self, tombstones: Sequence[str]) -> None:
        with _lock:
            for tombstone in tombstones:
                if tombstone == EVERYTHING:
                    self._drop_entries()
                bearers = self._bearers.get(hash(tombstone), set())
                for key in list(bearers) if isinstance(bearers, set) else [bearers]:
                    self._remove(key)
                self._changes.add(Tombstone(tombstone))
                self._tombstones.add(tombstone, self._changes.last)

    def alive(self, items: Sequence[Erasable]) -> list[bool]:
        kill = self._tombstones.kill
        return [
            item.epoch == self._epoch and not kill(item.tombstones(), item.start_sequence)
            for item in items
        ]

    def purge(self) -> None:
        excerpts.delete_invalidated(self)

    def _drop_entries(self) -> None:
        self._entries, self._aliases, self._bearers, self._bytes = OrderedDict(), {}, {}, 0

    def scan(self) -> Iterator[Entry]:
        with _lock:
            return iter(list(self._entries.values()))

    def bearers(self, tombstones: Sequence[str]) -> list[Entry]:
        if EVERYTHING in tombstones:
            return bearers_among(self.scan(), tombstones)
        keys: set[bytes] = set()
        with _lock:
            for bearers in filter(None, map(self._bearers.get, _hashes([*tombstones]))):
                keys.update(bearers if isinstance(bearers, set) else [bearers])
            return bearers_among((self._entries[key] for key in keys), tombstones)

    def close(self) -> None:
        with _lock:
            self._drop_entries()

    def invalidation_counter(self) -> int:
        return 0

    def read(self, after: Position) -> Changes | None:
        with _lock:
            last = self._changes.last
            if after.epoch != self._epoch or after.number < last - len(self._changes.items):
                return None
            changes = self._changes.after(after.number, _PAGE)
        number = changes[-1][0] if changes else last
        return Changes(changes, Position(self._epoch, number), number < last)

    def wait(self, after: Position, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._changes.last == after.number and time.monotonic() < deadline:
            time.sleep(0.01)

    def written(self) -> Iterator[Written]:
        return (entry.written() for entry in self.scan() if entry.alias is not None)


def _hashes(tombstones: list[str]) -> set[int]:
    return {hash(tombstone) for tombstone in tombstones if tombstone != EVERYTHING}
