"""The SQLite store's entries."""

import hashlib
import shutil
import sqlite3
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from askonce.errors import SettingError, StoreError
from askonce.stores import excerpts
from askonce.stores.base import (
    EVERYTHING,
    RECORD,
    Entry,
    Erasable,
    Position,
    Removed,
    StoreHead,
    Tombstone,
    bearers_among,
    key_tombstone,
)
from askonce.stores.sqlite.database import Database, for_rows
from askonce.stores.sqlite.log import LAST_CHANGE, SQLiteLog, delete_all_entries
from askonce.stores.sqlite.records import SQLiteJournal, SQLiteTally
from askonce.stores.sqlite.signals import Signals

_CHANGES_KEPT = 200_000
_PARAMETERS = 500
_USES_NOTED = 10_000
_SECONDS_BETWEEN_TIDYINGS = 1.0
# A process also tidies whenever it has written this share of the size limit.
_SHARE_BETWEEN_TIDYINGS = 1 / 512

_Query = Callable[[str, Sequence[object]], Iterable[Any]]
_decoder = msgspec.msgpack.Decoder(Entry)


def _decode(data: bytes) -> Entry:
    try:
        return _decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise StoreError("the store holds a damaged entry") from None


def _hash(tombstone: str) -> int:
    return int.from_bytes(hashlib.sha256(tombstone.encode()).digest()[:8], signed=True)


def _hashes(tombstones: Iterable[str]) -> str:
    return msgspec.json.encode([_hash(tombstone) for tombstone in tombstones]).decode()


class SQLiteStore:
    """A `Store` in one file. Invalidating deletes rows. When full, the least recently read go."""

    def __init__(self, file: str, max_bytes: int, clock: Callable[[], float]) -> None:
        path = Path(file).expanduser().resolve()
        self._database = database = Database(path, max_bytes)
        self._max_bytes = max_bytes
        self._clock = clock
        self._kept = min(_CHANGES_KEPT, max_bytes // 5_000)
        self._used: set[int] = set()
        self._untidy_entries = self._untidy_bytes = 0
        self._next_tidying = self._next_trimming = 0.0
        try:
            self.leases = Signals(Path(f"{path}-signals"))
        except OSError as error:
            raise SettingError(f"the store {path} can't be opened: {error}") from None
        self.log = SQLiteLog(database, self.leases, self._kept, self.scan)
        self.journal = SQLiteJournal(database, max_bytes)
        self.tally = SQLiteTally(database)
        self.snapshots = Path(f"{path}-index")
        if path.stat().st_size > max_bytes:
            self.put([])

    def head(self) -> StoreHead:
        self.log.check_file()
        [(epoch, number, salt)] = self._database.query(
            f"SELECT epoch, {LAST_CHANGE}, salt FROM state"
        )
        return StoreHead(Position(epoch, number), salt)

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        found = self._read("SELECT id, entry FROM entries WHERE key IN ({})", keys)
        by_key = {entry.key: entry for entry in found}
        return [by_key.get(key) for key in keys]

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        found = self._read(
            "SELECT id, entry FROM entries WHERE id IN "
            "(SELECT max(id) FROM bearers WHERE mark IN ({}) GROUP BY mark)",
            [_hash(key_tombstone(alias)) for alias in aliases],
        )
        by_alias = {entry.alias: entry for entry in found}
        return [by_alias.get(alias) for alias in aliases]

    def _read(self, sql: str, names: Sequence[object]) -> Iterator[Entry]:
        for start in range(0, len(names), _PARAMETERS):
            some = names[start : start + _PARAMETERS]
            for number, data in self._database.query(sql.format(",".join("?" * len(some))), some):
                if len(self._used) < _USES_NOTED:
                    self._used.add(number)
                yield _decode(data)

    def put(self, entries: Sequence[Entry]) -> None:
        # Before the transaction, which holds up every other writer.
        columns = {
            id(entry): (_hashes(entry.tombstones()[1:]), msgspec.msgpack.encode(entry))
            for entry in entries
        }
        with self._database.writing(durable=self._would_replace(entries)) as db:
            epoch = self.log.position(db).epoch
            newest = {entry.key: entry for entry in compress(entries, _alive(db.execute, entries))}
            living = [
                entry for entry in entries if newest.get(entry.key) is entry and entry.expires
            ]
            keys = [(key,) for key in newest]
            replaced = for_rows(db, "DELETE FROM entries WHERE key IN ({})", keys)
            numbers = self.log.record(db, [entry.written() for entry in living])
            rows = [
                (number, entry.key, entry.scope, entry.kept_until, *columns[id(entry)])
                for number, entry in zip(numbers, living, strict=True)
            ]
            for_rows(db, "INSERT OR IGNORE INTO entries {}", rows)
            self._untidy_entries += len(living)
            self._untidy_bytes += sum(entry.size() for entry in living)
            much = self._untidy_bytes > self._max_bytes * _SHARE_BETWEEN_TIDYINGS
            if much or time.monotonic() > self._next_tidying:
                self._tidy(db, numbers.stop)
        # No process serves a copy of a record.
        invalidates = replaced > 0 and any(entry.kind != RECORD for entry in entries)
        self.log.committed(epoch, numbers.stop - 1, invalidates=invalidates)

    def _would_replace(self, entries: Sequence[Entry]) -> bool:
        """Whether losing these to a power cut would bring back an older answer."""
        keys = [entry.key for entry in entries if entry.question]
        sql = "SELECT 1 FROM entries WHERE expires > ? AND key IN ({}) LIMIT 1"
        return any(
            self._database.query(sql.format(",".join("?" * len(some))), [self._clock(), *some])
            for some in (keys[at : at + _PARAMETERS] for at in range(0, len(keys), _PARAMETERS))
        )

    def _tidy(self, db: sqlite3.Connection, turn: int) -> None:
        """Note recent uses, delete some expired entries, and evict down to the size limit."""
        written, self._untidy_entries, self._untidy_bytes = self._untidy_entries, 0, 0
        self._next_tidying = time.monotonic() + _SECONDS_BETWEEN_TIDYINGS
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

    def invalidate(self, tombstones: Sequence[str]) -> None:
        if not tombstones:
            return
        self.log.check_file()
        with self._database.writing(durable=True) as db:
            epoch = self.log.position(db).epoch
            if EVERYTHING in tombstones:
                delete_all_entries(db)
            bearers = "SELECT bearers.id FROM json_each(?) CROSS JOIN bearers ON mark = value"
            self._remove(db, bearers, _hashes(tombstones))
            numbers = self.log.record(db, [Tombstone(tombstone) for tombstone in tombstones])
            rows = list(zip(numbers, map(_hash, tombstones), strict=True))
            for_rows(db, "INSERT OR REPLACE INTO marks {}", rows)
            if EVERYTHING in tombstones:
                db.execute("UPDATE state SET floor = ?", (numbers[-1],))
            if time.monotonic() > self._next_trimming:
                self._next_trimming = time.monotonic() + _SECONDS_BETWEEN_TIDYINGS
                self._forget_tombstones(db, numbers[-1] - 10 * self._kept)
                self.log.trim(db)
        self.log.committed(epoch, numbers[-1], invalidates=True)
        if EVERYTHING in tombstones:
            shutil.rmtree(self.snapshots, ignore_errors=True)

    def _forget_tombstones(self, db: sqlite3.Connection, up_to: int) -> None:
        if db.execute("DELETE FROM marks WHERE number <= ?", (up_to,)).rowcount:
            db.execute("UPDATE state SET floor = max(floor, ?)", (up_to,))

    def alive(self, items: Sequence[Erasable]) -> list[bool]:
        return _alive(self._database.query, items)

    def purge(self) -> None:
        excerpts.delete_invalidated(self)
        self._database.erase_deleted()

    def scan(self) -> Iterator[Entry]:
        last = 0
        while rows := self._database.query(
            "SELECT id, entry FROM entries WHERE id > ? ORDER BY id LIMIT 200", (last,)
        ):
            last = rows[-1][0]
            yield from (_decode(data) for _, data in rows)

    def bearers(self, tombstones: Sequence[str]) -> list[Entry]:
        if EVERYTHING in tombstones:
            return bearers_among(self.scan(), tombstones)
        rows = self._database.query(
            "SELECT entry FROM entries WHERE id IN "
            "(SELECT bearers.id FROM json_each(?) CROSS JOIN bearers ON mark = value)",
            (_hashes(tombstones),),
        )
        return bearers_among((_decode(data) for (data,) in rows), tombstones)

    def close(self) -> None:
        self._database.close()


def _alive(query: _Query, items: Sequence[Erasable]) -> list[bool]:
    [(epoch, floor, last_tombstone)] = query(
        "SELECT epoch, floor, (SELECT coalesce(max(number), 0) FROM marks) FROM state", ()
    )

    doubts = [item.tombstones() if item.start_sequence < last_tombstone else [] for item in items]
    names = {_hash(name): name for name in set().union(*doubts)}
    recorded = "SELECT mark, number FROM json_each(?) CROSS JOIN marks ON mark = value"
    found = query(recorded, (msgspec.json.encode(list(names)).decode(),)) if names else ()
    numbers = {names[mark]: number for mark, number in found}
    return [
        item.epoch == epoch
        and item.start_sequence >= floor
        and not (numbers and any(numbers.get(name, 0) > item.start_sequence for name in its))
        for item, its in zip(items, doubts, strict=True)
    ]
