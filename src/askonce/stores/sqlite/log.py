"""The SQLite store's log of changes."""

import math
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from askonce.stores.base import Change, Changes, Entry, Position, Written
from askonce.stores.sqlite.database import Database, for_rows
from askonce.stores.sqlite.signals import Signals
from askonce.stores.sqlite.watch import PROGRESS

_PAGE = 1_000
_POLL_SECONDS = 0.01
LAST_CHANGE = "(SELECT coalesce(max(number), 0) FROM changes)"

_decode_change = msgspec.msgpack.Decoder(Change).decode


class SQLiteLog:
    """Numbers the changes, and starts a new epoch if the file goes back in time.

    Writers announce each commit in the signals file, so a hit can tell that its local copy may be
    out of date. Should a writer die in between, the log follower's next reading catches up.
    """

    staleness = 5.0

    def __init__(
        self, database: Database, signals: Signals, kept: int, scan: Callable[[], Iterator[Entry]]
    ) -> None:
        self.invalidation_counter = signals.invalidation_counter
        self._signals = signals
        self._database = database
        self._kept = kept
        self._scan = scan
        # By epoch, a number that the log is known to have reached.
        self._reached: dict[int, float] = {}

    def check_file(self) -> None:
        self._database.check(self._abandon_epochs, self._signals.reopen)

    def _abandon_epochs(self) -> None:
        self._reached = dict.fromkeys(self._reached, math.inf)
        self._signals.announce(-secrets.randbits(62), invalidates=True)

    def _note(self, epoch: int, number: int) -> None:
        self._reached[epoch] = max(number, self._reached.get(epoch, 0))

    def position(self, db: sqlite3.Connection) -> Position:
        """Where a write transaction finds the log.

        A log that has gone back is a restored backup, whose entries may have been invalidated
        since. They are deleted, and a new epoch tells every process to drop its copies.
        """
        [(epoch, last)] = db.execute(f"SELECT epoch, {LAST_CHANGE} FROM state")
        if last < self._reached.get(epoch, 0):
            self._reached[epoch], epoch = math.inf, secrets.randbits(62)
            db.execute("UPDATE state SET epoch = ?, floor = 0", (epoch,))
            db.execute("DELETE FROM marks")
            delete_all_entries(db)
        self._note(epoch, last)
        return Position(epoch, last)

    def record(self, db: sqlite3.Connection, changes: Sequence[Change]) -> range:
        """Append changes, and return the numbers that they were given."""
        [(first,)] = db.execute(f"SELECT {LAST_CHANGE} + 1")
        rows = list(enumerate(map(msgspec.msgpack.encode, changes), first))
        for_rows(db, "INSERT INTO changes {}", rows)
        return range(first, first + len(rows))

    def trim(self, db: sqlite3.Connection) -> None:
        [(last,)] = db.execute(f"SELECT {LAST_CHANGE}")
        if db.execute("DELETE FROM changes WHERE number <= ?", (last - self._kept,)).rowcount:
            db.execute("UPDATE state SET trimmed = ?", (last - self._kept,))
        db.execute("REPLACE INTO topics VALUES (?, ?)", (PROGRESS, last))

    def committed(self, epoch: int, number: int, *, invalidates: bool) -> None:
        self._note(epoch, number)
        self._signals.announce(number, invalidates=invalidates)

    def read(self, after: Position) -> Changes | None:
        self.check_file()
        reached = self._reached.copy()
        # One statement, so that the state and the changes are of the same moment.
        rows = self._database.query(
            f"""SELECT epoch, trimmed, {LAST_CHANGE}, number, change FROM state LEFT JOIN (
                SELECT * FROM changes WHERE number > ? ORDER BY number LIMIT ?)""",
            (after.number, _PAGE),
        )
        epoch, trimmed, last = rows[0][:3]
        if last < reached.get(epoch, 0):
            with self._database.writing() as db:
                self.position(db)
            return None
        self._note(epoch, last)
        if epoch != after.epoch or not trimmed <= after.number <= last:
            return None
        changes = [(number, _decode_change(data)) for *_, number, data in sorted(rows) if data]
        number = changes[-1][0] if changes else last
        return Changes(changes, Position(epoch, number), number < last)

    def wait(self, after: Position, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        time.sleep(_POLL_SECONDS)
        while self._signals.last_change() <= after.number and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def written(self) -> Iterator[Written]:
        return (entry.written() for entry in self._scan() if entry.alias is not None)


def delete_all_entries(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM bearers")  # first, or a trigger would delete them one by one
    db.execute("DELETE FROM entries")
