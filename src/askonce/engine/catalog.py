"""A list in memory of every cached answer, so that topics can be ranked without reading the store.

It is built by one scan when an operator first needs it, brought up to date from the store's log at
each use, and dropped when it has been idle. A row may outlive its entry, so whatever is shown or
changed is read from the store again.
"""

import threading
from collections.abc import Iterable

import msgspec

from askonce.engine.answers import answer_of, is_shared_by_chance
from askonce.kinds import Kind
from askonce.stores.base import (
    EVERYTHING,
    Entry,
    Position,
    Store,
    Tombstone,
    Written,
    answer_tombstone,
    named_keys,
    scope_tombstone,
    source_tombstone,
    tag_tombstone,
)

_IDLE_SECONDS = 600
_LONGEST_QUESTION = 200
_BATCH = 200


class Row(msgspec.Struct, gc=False):
    """As much of an entry as it takes to place it in a topic."""

    key: bytes
    alias: bytes | None
    wording: bytes
    scope: bytes
    pool: bytes
    answer: bytes
    saying: bytes  # equal for entries that surely belong to one topic
    faq_row: bytes
    question: str  # its start, to search in
    expires: float
    computed: bool  # by the origin, on a miss
    owners: tuple[str, ...]  # the tombstones of its scope, tags and source


class Catalog:
    """The rows of all live answers."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._rows: dict[bytes, Row] = {}
        self._owners: dict[object, tuple[bytes, bytes, tuple[str, ...]]] = {}  # shared by rows
        self._position: Position | None = None
        self._timer: threading.Timer | None = None

    def rows(self, now: float) -> list[Row]:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(_IDLE_SECONDS, self.close)
            self._timer.daemon = True
            self._timer.start()
            if not self._follow():
                self._rows, self._owners, self._position = {}, {}, None
                position = self._store.head().position
                self._add(self._store.scan())
                self._position = position
            return [row for row in self._rows.values() if row.expires > now]

    def discard(self, keys: Iterable[bytes]) -> None:
        """Drop the rows of entries that have turned out to be gone."""
        with self._lock:
            for key in keys:
                self._rows.pop(key, None)

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._rows, self._owners, self._position = {}, {}, None

    def _follow(self) -> bool:
        """Apply the changes since the last call. False if the log can't tell them."""
        log, position, more = self._store.log, self._position, True
        written, tombstones = set[bytes](), set[str]()
        while more:
            if not (log and position and (page := log.read(position))):
                return False
            position, more = page.position, page.more
            for _, change in page.changes:
                if isinstance(change, Tombstone):
                    tombstones.add(change.name)
                elif isinstance(change, Written):
                    written.add(change.key)
                else:
                    self._rows.pop(change.key, None)
        if EVERYTHING in tombstones:
            return False
        if tombstones:
            self._drop_bearers(tombstones)
        keys = list(written)
        for start in range(0, len(keys), _BATCH):
            self._add(filter(None, self._store.get(keys[start : start + _BATCH])))
        self._position = position
        return True

    def _drop_bearers(self, tombstones: set[str]) -> None:
        keys = set(named_keys([*tombstones]))
        self._rows = {
            key: row
            for key, row in self._rows.items()
            if keys.isdisjoint((key, row.alias, row.faq_row))
            and tombstones.isdisjoint(row.owners)
            and answer_tombstone(row.scope, row.answer) not in tombstones
        }

    def _add(self, entries: Iterable[Entry]) -> None:
        rows, known, wanted = self._rows, self._owners, Kind.ANSWER.value
        for entry in entries:
            if entry.kind != wanted:
                continue
            place = entry.scope, entry.pool, entry.tags, entry.source
            scope, pool, owners = known.get(place) or known.setdefault(place, _shared_parts(entry))
            key, answer = entry.key, entry.answer or answer_of(entry)
            own = is_shared_by_chance(answer) and (entry.faq_row or entry.alias or key)
            rows[key] = Row(
                key, entry.alias, entry.wording, scope, pool, answer, own or pool + answer,
                entry.faq_row, entry.question[:_LONGEST_QUESTION], entry.expires, entry.seconds > 0,
                owners,
            )  # fmt: skip


def _shared_parts(entry: Entry) -> tuple[bytes, bytes, tuple[str, ...]]:
    realm = entry.realm or entry.scope
    names = scope_tombstone(realm), source_tombstone(realm, entry.source)
    return entry.scope, entry.pool, (*names, *map(tag_tombstone, entry.tags))
