"""The SQLite store's log of changes."""

import sqlite3
import time
from collections.abc import Iterator, Sequence

import msgspec

from askonce.errors import StoreError
from askonce.stores.base import Change, Changes, Entry, Position, Written
from askonce.stores.sqlite.database import Database, for_rows
from askonce.stores.sqlite.signals import Signals

_PAGE = 1_000
_POLL_SECONDS = 0.01
_ALARM, _ANY_CHANGE = 0, 1

_decode_change = msgspec.msgpack.Decoder(Change).decode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


def decode_entry(data: bytes) -> Entry:
    try:
        return _decode_entry(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise StoreError("the store holds a damaged entry") from None


def last_change(db: sqlite3.Connection) -> int:
    [(last,)] = db.execute("SELECT coalesce(max(number), 0) FROM changes")
    return int(last)


class SQLiteLog:
    """Every process maps two numbers into memory: of the last change, and of the last urgent one.

    Writers set them after each commit, so a hit can tell in nanoseconds that its local copy may
    be out of date. Should a writer die in between, the follower's next reading catches up.
    """

    staleness = 5.0

    def __init__(self, database: Database, signals: Signals, kept: int) -> None:
        self._database = database
        self._kept = kept
        self.alarm = signals.numbers

    def record(self, db: sqlite3.Connection, changes: Sequence[Change]) -> range:
        """Returns the numbers that the changes were given."""
        first = last_change(db) + 1
        rows = list(enumerate(map(msgspec.msgpack.encode, changes), first))
        for_rows(db, "INSERT INTO changes {}", rows)
        return range(first, first + len(rows))

    def trim(self, db: sqlite3.Connection) -> None:
        oldest = last_change(db) - self._kept
        if db.execute("DELETE FROM changes WHERE number <= ?", (oldest,)).rowcount:
            db.execute("UPDATE state SET trimmed = ?", (oldest,))

    def announce(self, number: int, urgent: bool) -> None:
        self.alarm[_ANY_CHANGE] = number
        if urgent:
            self.alarm[_ALARM] = number

    def read(self, after: Position) -> Changes | None:
        # One statement, so that the state and the changes are of the same moment.
        rows = self._database.query(
            """SELECT epoch, trimmed, (SELECT coalesce(max(number), 0) FROM changes),
                      number, change
               FROM state LEFT JOIN (
                   SELECT * FROM changes WHERE number > ? ORDER BY number LIMIT ?)""",
            (after.number, _PAGE),
        )
        epoch, trimmed, last = rows[0][:3]
        if epoch != after.epoch or not trimmed <= after.number <= last:
            return None
        changes = [(number, _decode_change(data)) for *_, number, data in sorted(rows) if data]
        reached = changes[-1][0] if changes else last
        return Changes(changes, Position(epoch, reached), reached < last)

    def wait(self, after: Position, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        time.sleep(_POLL_SECONDS)
        while self.alarm[_ANY_CHANGE] <= after.number and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def entries(self) -> Iterator[Entry]:
        last = 0
        while rows := self._database.query(
            "SELECT id, entry FROM entries WHERE id > ? ORDER BY id LIMIT 200", (last,)
        ):
            last = rows[-1][0]
            yield from (decode_entry(data) for _, data in rows)

    def written(self) -> Iterator[Written]:
        return (entry.written() for entry in self.entries() if entry.alias is not None)
