"""The SQLite store's entries."""

import hashlib
import sqlite3
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from askonce.stores.base import EVERYTHING, Entry, Head, Marked, Position, Removed, key_mark
from askonce.stores.sqlite.database import Database, for_rows
from askonce.stores.sqlite.log import SQLiteLog, decode_entry, last_change
from askonce.stores.sqlite.records import SQLiteJournal, SQLiteTally
from askonce.stores.sqlite.signals import Signals

_CHANGES_KEPT = 200_000
_PARAMETERS = 500
_USES_NOTED = 10_000


class _Row(NamedTuple):
    entry: Entry
    marks: str
    data: bytes


def _hash(mark: str) -> int:
    return int.from_bytes(hashlib.sha256(mark.encode()).digest()[:8], signed=True)


def _hashes(marks: Iterable[str]) -> str:
    return msgspec.json.encode([_hash(mark) for mark in marks]).decode()


class SQLiteStore:
    """Invalidating deletes a mark's bearers at once. When full, the least recently read go."""

    def __init__(self, file: str, max_bytes: int, clock: Callable[[], float]) -> None:
        path = Path(file).expanduser().resolve()
        self._database = database = Database(path, max_bytes)
        self._max_bytes = max_bytes
        self._clock = clock
        self._kept = min(_CHANGES_KEPT, max_bytes // 5_000)
        self._used: set[int] = set()
        signals = Signals(Path(f"{path}-signals"))
        self.log = SQLiteLog(database, signals, self._kept)
        self.journal = SQLiteJournal(database, max_bytes)
        self.tally = SQLiteTally(database)
        self.leases = signals.leases
        self.snapshots = Path(f"{path}-index")
        if path.stat().st_size > max_bytes:
            self.put([])

    def head(self) -> Head:
        [(epoch, number, salt)] = self._database.query(
            "SELECT epoch, (SELECT coalesce(max(number), 0) FROM changes), salt FROM state"
        )
        return Head(Position(epoch, number), salt)

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        found = self._read("SELECT id, entry FROM entries WHERE key IN ({})", keys)
        by_key = {entry.key: entry for entry in found}
        return [by_key.get(key) for key in keys]

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        found = self._read(
            "SELECT id, entry FROM entries WHERE id IN "
            "(SELECT max(id) FROM bearers WHERE mark IN ({}) GROUP BY mark)",
            [_hash(key_mark(alias)) for alias in aliases],
        )
        by_alias = {entry.alias: entry for entry in found}
        return [by_alias.get(alias) for alias in aliases]

    def _read(self, sql: str, names: Sequence[object]) -> Iterator[Entry]:
        for start in range(0, len(names), _PARAMETERS):
            some = names[start : start + _PARAMETERS]
            for number, data in self._database.query(sql.format(",".join("?" * len(some))), some):
                if len(self._used) < _USES_NOTED:
                    self._used.add(number)
                yield decode_entry(data)

    def put(self, entries: Sequence[Entry]) -> None:
        rows = [_Row(e, _hashes(e.marks()[1:]), msgspec.msgpack.encode(e)) for e in entries]
        with self._database.writing() as db:
            rows = _alive(db, rows)
            keys = [(row.entry.key,) for row in rows]
            replaced = for_rows(db, "DELETE FROM entries WHERE key IN ({})", keys)
            numbers = self.log.record(db, [row.entry.written() for row in rows])
            for_rows(
                db,
                "INSERT INTO entries {}",
                [
                    (number, entry.key, entry.scope, entry.expires, marks, data)
                    for number, (entry, marks, data) in zip(numbers, rows, strict=True)
                ],
            )
            self._tidy(db, len(rows), numbers.stop)
            last = last_change(db)
        self.log.announce(last, urgent=replaced > 0)

    def _tidy(self, db: sqlite3.Connection, written: int, turn: int) -> None:
        """A bounded share of the upkeep."""
        used, self._used = self._used, set()
        noted = [(number,) for number in list(used)]
        for_rows(db, f"UPDATE uses SET turn = {turn} WHERE id IN ({{}})", noted)
        expired = "SELECT id FROM entries WHERE expires <= ? LIMIT ?"
        self._remove(db, expired, self._clock(), 2 * written + 16)
        while True:
            self.log.trim(db)
            [(pages, free, page_size)] = db.execute(
                "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            )
            excess = (pages - free) * page_size - self._max_bytes
            count = min(1_000, 1 + excess // 10_000)
            if excess <= 0 or not self._remove(
                db, "SELECT id FROM uses ORDER BY turn LIMIT ?", count
            ):
                break
        # Python steps a statement that returns no rows once, and each step frees one page.
        for _ in range(min(free, pages - self._max_bytes // page_size)):
            db.execute("PRAGMA incremental_vacuum(1)").close()

    def _remove(self, db: sqlite3.Connection, chosen: str, *parameters: object) -> int:
        # Naming more would push the log past every follower. They find out as they search.
        [(named,)] = db.execute(
            "SELECT group_concat(hex(key) || hex(scope), '') FROM "
            f"(SELECT key, scope FROM entries WHERE id IN ({chosen}) LIMIT {self._kept // 4})",
            parameters,
        )
        if named is None:
            return 0
        pairs = struct.iter_unpack("16s16s", bytes.fromhex(named))
        self.log.record(db, [Removed(key, scope) for key, scope in pairs])
        return db.execute(f"DELETE FROM entries WHERE id IN ({chosen})", parameters).rowcount

    def invalidate(self, marks: Sequence[str]) -> None:
        if not marks:
            return
        with self._database.writing() as db:
            if EVERYTHING in marks:
                db.execute("DELETE FROM bearers")
                db.execute("DELETE FROM entries")
            bearers = "SELECT bearers.id FROM json_each(?) CROSS JOIN bearers ON mark = value"
            self._remove(db, bearers, _hashes(marks))
            numbers = self.log.record(db, [Marked(mark) for mark in marks])
            rows = list(zip(numbers, map(_hash, marks), strict=True))
            for_rows(db, "INSERT OR REPLACE INTO marks {}", rows)
            if EVERYTHING in marks:
                db.execute("UPDATE state SET floor = ?", (numbers[-1],))
            self._forget_marks(db, numbers[-1] - 10 * self._kept)
            self.log.trim(db)
        self.log.announce(numbers[-1], urgent=True)

    def _forget_marks(self, db: sqlite3.Connection, up_to: int) -> None:
        if db.execute("DELETE FROM marks WHERE number <= ?", (up_to,)).rowcount:
            db.execute("UPDATE state SET floor = max(floor, ?)", (up_to,))

    def scan(self) -> Iterator[Entry]:
        return self.log.entries()

    def close(self) -> None:
        self._database.close()


def _alive(db: sqlite3.Connection, rows: list[_Row]) -> list[_Row]:
    """The last row of each key that no mark has killed, in the order given."""
    [(epoch, floor, last_mark)] = db.execute(
        "SELECT epoch, floor, (SELECT coalesce(max(number), 0) FROM marks) FROM state"
    )
    alive: dict[bytes, _Row] = {}
    for row in reversed(rows):
        entry = row.entry
        if entry.epoch != epoch or entry.stamp < floor:
            continue
        if entry.stamp >= last_mark or not _is_marked(db, row.marks, entry.stamp):
            alive.setdefault(entry.key, row)
    return list(reversed(alive.values()))


def _is_marked(db: sqlite3.Connection, marks: str, stamp: int) -> bool:
    found = db.execute(
        "SELECT 1 FROM json_each(?) CROSS JOIN marks ON mark = value WHERE number > ?",
        (marks, stamp),
    )
    return bool(found.fetchall())
