"""The SQLite store's entries."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from askonce.stores.base import EVERYTHING, Entry, Head, Marked, Position, Removed, key_mark
from askonce.stores.sqlite.database import Database
from askonce.stores.sqlite.log import SQLiteLog, decode_entry
from askonce.stores.sqlite.records import SQLiteJournal, SQLiteLeases, SQLiteTally

_CHANGES_KEPT = 200_000
_PARAMETERS = 500
_USES_NOTED = 10_000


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
        self.log = SQLiteLog(database, Path(f"{path}-signals"), self._kept)
        self.journal = SQLiteJournal(database, max_bytes)
        self.tally = SQLiteTally(database)
        self.leases = SQLiteLeases(database)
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
        rows = [
            (entry, _hashes(entry.marks()[1:]), msgspec.msgpack.encode(entry)) for entry in entries
        ]
        replaced = False
        with self._database.writing() as db:
            [(epoch, floor, last_mark)] = db.execute(
                "SELECT epoch, floor, (SELECT coalesce(max(number), 0) FROM marks) FROM state"
            )
            for entry, marks, data in rows:
                if entry.epoch != epoch or entry.stamp < floor:
                    continue
                if entry.stamp < last_mark and _is_marked(db, marks, entry.stamp):
                    continue
                replaced |= (
                    db.execute("DELETE FROM entries WHERE key = ?", (entry.key,)).rowcount > 0
                )
                number = self.log.record(db, entry.written())
                db.execute(
                    "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)",
                    (number, entry.key, entry.scope, entry.expires, marks, data),
                )
            last = self._tidy(db, len(entries))
        self.log.announce(last, replaced)

    def _tidy(self, db: sqlite3.Connection, written: int) -> int:
        """A bounded share of the upkeep. Returns the number of the last change."""
        last = _last_change(db)
        used, self._used = self._used, set()
        db.executemany("UPDATE uses SET turn = ? WHERE id = ?", [(last, n) for n in list(used)])
        self._remove(
            db, "SELECT id FROM entries WHERE expires <= ? LIMIT ?", self._clock(), 2 * written + 16
        )
        self.log.trim(db, last)
        while (excess := _bytes_in_use(db) - self._max_bytes) > 0:
            count = min(1_000, 1 + excess // 50_000)
            if not self._remove(db, "SELECT id FROM uses ORDER BY turn LIMIT ?", count):
                break
            self.log.trim(db, _last_change(db))
        [(pages, free, page_size)] = db.execute(
            "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        # Python steps a statement that returns no rows once, and each step frees one page.
        for _ in range(min(free, pages - self._max_bytes // page_size)):
            db.execute("PRAGMA incremental_vacuum(1)").close()
        return _last_change(db)

    def _remove(self, db: sqlite3.Connection, chosen: str, *parameters: object) -> int:
        removed = db.execute(
            f"DELETE FROM entries WHERE id IN ({chosen}) RETURNING key, scope", parameters
        ).fetchall()
        # More than this would push the log past every follower. They find out as they search.
        for key, scope in removed[: self._kept // 4]:
            self.log.record(db, Removed(key, scope))
        return len(removed)

    def invalidate(self, marks: Sequence[str]) -> None:
        with self._database.writing() as db:
            for mark in marks:
                if mark == EVERYTHING:
                    db.execute("DELETE FROM bearers")
                    db.execute("DELETE FROM entries")
                self._remove(db, "SELECT id FROM bearers WHERE mark = ?", _hash(mark))
                number = self.log.record(db, Marked(mark))
                db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (number, _hash(mark)))
                if mark == EVERYTHING:
                    db.execute("UPDATE state SET floor = ?", (number,))
            last = _last_change(db)
            self._forget_marks(db, last - 10 * self._kept)
            self.log.trim(db, last)
        self.log.announce(last, urgent=True)

    def _forget_marks(self, db: sqlite3.Connection, up_to: int) -> None:
        if db.execute("DELETE FROM marks WHERE number <= ?", (up_to,)).rowcount:
            db.execute("UPDATE state SET floor = max(floor, ?)", (up_to,))

    def scan(self) -> Iterator[Entry]:
        return self.log.entries()

    def close(self) -> None:
        self._database.close()


def _is_marked(db: sqlite3.Connection, marks: str, stamp: int) -> bool:
    found = db.execute(
        "SELECT 1 FROM json_each(?) CROSS JOIN marks ON mark = value WHERE number > ?",
        (marks, stamp),
    )
    return bool(found.fetchall())


def _last_change(db: sqlite3.Connection) -> int:
    [(last,)] = db.execute("SELECT coalesce(max(number), 0) FROM changes")
    return int(last)


def _bytes_in_use(db: sqlite3.Connection) -> int:
    [(size,)] = db.execute(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(size)
