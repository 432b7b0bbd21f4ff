"""The Redis store, which checks each entry against the log's tombstones."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from askonce.errors import StoreError
from askonce.runtime.breaker import Pace
from askonce.stores import excerpts
from askonce.stores.base import (
    EVERYTHING,
    Bounded,
    Change,
    Changes,
    Entry,
    Erasable,
    Position,
    StoreHead,
    Tombstone,
    Written,
    bearers_among,
    named_keys,
)
from askonce.stores.redis.client import RedisClient
from askonce.stores.redis.entries import RedisEntries
from askonce.stores.redis.log import RedisLog, revision_tombstone
from askonce.stores.redis.records import RedisJournal, RedisLeases, RedisTally

_STALENESS = 1.0


class RedisStore(Bounded):
    """A `Store` on Redis, which is its own `ChangeLog`."""

    snapshots = None

    def __init__(self, url: str, clock: Callable[[], float] = time.time) -> None:
        self._client = client = RedisClient(url, ["staleness"])
        self.staleness = client.url.seconds("staleness", _STALENESS)
        self.journal = RedisJournal(client)
        self.tally = RedisTally(client)
        self.leases = RedisLeases(client)
        self._entries = RedisEntries(client, clock)
        self._log = RedisLog(client, self.staleness)

    @property
    def log(self) -> "RedisStore":
        return self

    def head(self) -> StoreHead:
        known = self._log.present(Pace.REQUEST)
        return StoreHead(Position(known.epoch, known.number), self._log.salt)

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        return self._living(self._entries.read(keys, Pace.REQUEST))

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        return self._living(self._entries.find(aliases, Pace.REQUEST))

    def _living(self, found: list[Entry | None]) -> list[Entry | None]:
        if not any(found):
            return found
        known = self._log.recent(Pace.REQUEST)
        for place, entry in enumerate(found):
            if entry and not known.alive(entry):
                found[place] = None
                if entry.epoch == known.epoch:  # another epoch may be newer than we know
                    self._entries.delete_later(entry)
        return found

    def put(self, entries: Sequence[Entry]) -> None:
        known = self._log.present(Pace.BACKGROUND)
        living = list(filter(known.alive, entries))
        # A master that holds only entries may lose a write with no new epoch. The value that the
        # write replaced would then be back, so that gets a tombstone.
        is_spread = len(self._client.topology.masters(Pace.BACKGROUND)) > 1
        replaced = filter(known.alive, self._entries.write(living, tell_replaced=is_spread))
        changes: list[Change] = [
            Tombstone(revision_tombstone(old)) for old in replaced if old.question
        ]
        changes += [entry.written() for entry in living]
        known = self._log.append(changes, Pace.BACKGROUND)
        # Another process may have invalidated and purged while these were on their way.
        self._delete_dead([entry for entry in living if not known.alive(entry)])

    def invalidate(self, tombstones: Sequence[str]) -> None:
        self._client.topology.confirm()
        self._log.append([Tombstone(tombstone) for tombstone in tombstones], Pace.ESSENTIAL)
        # The tombstones are recorded. What follows only frees memory, as expiry would in the end.
        with suppress(StoreError):
            if EVERYTHING in tombstones:
                self.purge()
            elif keys := named_keys(tombstones):
                found = self._entries.read(keys, Pace.REQUEST)
                found += self._entries.find(keys, Pace.REQUEST)
                self._delete_dead([entry for entry in found if entry])

    def alive(self, items: Sequence[Erasable]) -> list[bool]:
        return list(map(self._log.present(Pace.BACKGROUND).alive, items)) if items else []

    def purge(self) -> None:
        excerpts.delete_invalidated(self)
        for page in self._entries.pages():
            self._delete_dead(page)

    def scan(self) -> Iterator[Entry]:
        for page in self._entries.pages():
            yield from self._delete_dead(page)

    def _delete_dead(self, entries: list[Entry]) -> list[Entry]:
        """Delete the dead entries, and return the others.

        The epoch is read after the entries were, so an entry of another epoch is an older one.
        """
        if not entries:
            return []
        known = self._log.present(Pace.BACKGROUND)
        self._entries.delete([entry for entry in entries if not known.alive(entry)])
        return list(filter(known.alive, entries))

    def bearers(self, tombstones: Sequence[str]) -> list[Entry]:
        return bearers_among(self.scan(), tombstones)

    def capacity(self) -> int | None:
        client = self._client
        info = client.call(client.prefix, ("INFO", "memory"), Pace.BACKGROUND)
        found = re.search(rb"\nmaxmemory:([1-9]\d*)", info)
        return int(found[1]) * len(client.topology.masters(Pace.BACKGROUND)) if found else None

    def close(self) -> None:
        self._client.close()

    def invalidation_counter(self) -> int:
        return 0

    def read(self, after: Position) -> Changes | None:
        return self._log.read(after)

    def wait(self, after: Position, seconds: float) -> None:
        with suppress(StoreError):
            self._entries.delete_queued()
        self._log.wait(after, seconds)

    def written(self) -> Iterator[Written]:
        return (entry.written() for entry in self.scan() if entry.alias is not None)
