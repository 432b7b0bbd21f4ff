"""Entries and their aliases, checked against the ledger on every read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress

import msgspec

from askonce.errors import StoreError
from askonce.runtime.breaker import Pace
from askonce.stores import excerpts
from askonce.stores.base import (
    EVERYTHING,
    LONGEST_LIFE,
    Entry,
    Erasable,
    Position,
    StoreHead,
    bearers_among,
    named_keys,
)
from askonce.stores.keyvalue.ledger import TombstoneLedger
from askonce.stores.keyvalue.records import TableJournal, TableLeases, TableTally
from askonce.stores.keyvalue.table import Table, TableItem


class KeyValueStore:
    """A `Store` on a key-value server. See `TombstoneLedger` for `reuse_seconds`."""

    log = None
    snapshots = None

    def __init__(self, table: Table, clock: Callable[[], float], reuse_seconds: float = 0) -> None:
        self._ledger = TombstoneLedger(table, reuse_seconds)
        self.journal = TableJournal(table, partial(self._ledger.record, [EVERYTHING]))
        self.tally = TableTally(table)
        self.leases = TableLeases(table)
        self._table = table
        self._clock = clock

    def head(self) -> StoreHead:
        root = self._ledger.root(Pace.REQUEST)
        return StoreHead(Position(root.epoch, root.number), root.salt)

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        return self._living([_name(key) for key in keys], Pace.REQUEST)

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        keys = self._table.read([_alias_name(alias) for alias in aliases], Pace.REQUEST)
        entries = filter(None, self.get([key for key in keys if key]))
        found = {(entry.key, entry.alias): entry for entry in entries}
        return [found.get((key or b"", alias)) for key, alias in zip(keys, aliases, strict=True)]

    def _living(self, names: list[str], pace: Pace) -> list[Entry | None]:
        found = self._table.load(names, Entry, pace)
        entries = [entry for entry in found if entry]
        verdicts = iter(self._ledger.alive(entries, pace))
        return [entry if entry and next(verdicts) else None for entry in found]

    def put(self, entries: Sequence[Entry]) -> None:
        items = []
        # Callers wait for this write, so a frozen server has to show at their pace.
        living = list(compress(entries, self._ledger.alive(entries, Pace.REQUEST)))
        for entry in living:
            life = min(max(entry.kept_until - self._clock(), 0), LONGEST_LIFE)
            items.append(TableItem(_name(entry.key), msgspec.msgpack.encode(entry), life))
            if entry.alias is not None:
                items.append(TableItem(_alias_name(entry.alias), entry.key, life))
        self._table.write(items, Pace.BACKGROUND)
        # Another process may have invalidated and purged while these were on their way.
        self._delete_dead(living)

    def _delete_dead(self, entries: Sequence[Entry]) -> None:
        verdicts = zip(entries, self.alive(entries), strict=True)
        self._table.delete([_name(e.key) for e, alive in verdicts if not alive], Pace.BACKGROUND)

    def invalidate(self, tombstones: Sequence[str]) -> None:
        self._ledger.record(tombstones)
        # The tombstones are recorded. What follows only frees space, as expiry would in the end.
        with suppress(StoreError):
            keys = named_keys(tombstones)
            pointers = [_alias_name(key) for key in keys]
            keys += filter(None, self._table.read(pointers, Pace.REQUEST))
            self._table.delete([*map(_name, keys), *pointers], Pace.REQUEST)

    def alive(self, items: Sequence[Erasable]) -> list[bool]:
        return self._ledger.alive(items, Pace.BACKGROUND)

    def purge(self) -> None:
        excerpts.delete_invalidated(self)
        # All names first: memcached's listing holds up its other work until it has been read.
        for names in list(self._table.keys(_name(b""))):
            self._delete_dead(list(filter(None, self._table.load(names, Entry, Pace.BACKGROUND))))

    def scan(self) -> Iterator[Entry]:
        for names in self._table.keys(_name(b"")):
            yield from filter(None, self._living(names, Pace.BACKGROUND))

    def bearers(self, tombstones: Sequence[str]) -> list[Entry]:
        return bearers_among(self.scan(), tombstones)

    def close(self) -> None:
        self._table.close()


def _name(key: bytes) -> str:
    return "e:" + key.hex()


def _alias_name(alias: bytes) -> str:
    return "a:" + alias.hex()
