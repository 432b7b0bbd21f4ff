"""The SQLite store's journal and tally."""

from collections.abc import Mapping, Sequence

from askonce.stores.base import MINUTES_KEPT, RECORDS_KEPT, Topic
from askonce.stores.records import lessons_kept
from askonce.stores.sqlite.database import Database, for_rows

_TOTALS = -1


class SQLiteJournal:
    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._kept = RECORDS_KEPT | {Topic.LESSONS: lessons_kept(max_bytes)}

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        with self._database.writing() as db:
            [(last,)] = db.execute(
                "INSERT INTO topics VALUES (?1, ?2) "
                "ON CONFLICT DO UPDATE SET last = last + ?2 RETURNING last",
                (topic.value, len(records)),
            )
            numbered = enumerate(records, last - len(records) + 1)
            for_rows(db, "INSERT INTO journal {}", [(topic.value, *row) for row in numbered])
            db.execute(
                "DELETE FROM journal WHERE topic = ? AND number <= ?",
                (topic.value, last - self._kept[topic]),
            )

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        return self._database.query(
            "SELECT number, record FROM journal WHERE topic = ? AND number > ? "
            "ORDER BY number LIMIT ?",
            (topic.value, after, limit),
        )

    def erase(self, topic: Topic) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM journal WHERE topic = ?", (topic.value,))


class SQLiteTally:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        with self._database.writing() as db:
            for_rows(
                db,
                "INSERT INTO tally {} ON CONFLICT DO UPDATE SET count = count + excluded.count",
                [(when, *count) for when in (_TOTALS, minute) for count in counts.items()],
            )
            db.execute("DELETE FROM tally WHERE minute BETWEEN 0 AND ?", (minute - MINUTES_KEPT,))

    def totals(self) -> dict[str, int]:
        return self.by_minute(_TOTALS, _TOTALS).get(_TOTALS, {})

    def by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        minutes: dict[int, dict[str, int]] = {}
        for minute, name, count in self._database.query(
            "SELECT * FROM tally WHERE minute BETWEEN ? AND ?", (first, last)
        ):
            minutes.setdefault(minute, {})[name] = count
        return minutes
