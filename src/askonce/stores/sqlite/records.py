"""The SQLite store's journal and tally."""

from collections.abc import Mapping, Sequence

from askonce.stores.base import DAYS_KEPT, MINUTES_KEPT, RECORDS_KEPT, Daily, Topic
from askonce.stores.records import training_events_kept
from askonce.stores.sqlite.database import Database, for_rows

_TOTALS = -1
_ADD = (
    "INSERT INTO tally {} ON CONFLICT (minute, name) DO UPDATE SET count = count + excluded.count"
)
# Counts can wait in memory, and whoever asks for them wants to hear of a stuck lock soon.
_TALLY_PATIENCE = 1.2


class SQLiteJournal:
    """A `Journal` in the tables `journal` and `topics`."""

    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._kept = RECORDS_KEPT | {Topic.TRAINING_EVENTS: training_events_kept(max_bytes)}

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        with self._database.writing() as db:
            db.execute(
                "INSERT INTO topics VALUES (?1, ?2) "
                "ON CONFLICT (topic) DO UPDATE SET last = last + ?2",
                (topic.value, len(records)),
            )
            [(last,)] = db.execute("SELECT last FROM topics WHERE topic = ?", (topic.value,))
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

    def delete(self, topic: Topic, numbers: Sequence[int]) -> None:
        if rows := [(number,) for number in numbers]:
            with self._database.writing() as db:
                sql = f"DELETE FROM journal WHERE topic = '{topic.value}' AND number IN ({{}})"
                for_rows(db, sql, rows)


class SQLiteTally:
    """A `Tally` with a row for each minute and name. Days are kept as negative minutes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        with self._database.writing(_TALLY_PATIENCE) as db:
            rows = [(when, *count) for when in (_TOTALS, minute) for count in counts.items()]
            for_rows(db, _ADD, rows)
            db.execute("DELETE FROM tally WHERE minute BETWEEN 0 AND ?", (minute - MINUTES_KEPT,))

    def totals(self) -> dict[str, int]:
        """Read as a writer, so that a store that takes no writes does not pass for healthy."""
        with self._database.writing(_TALLY_PATIENCE) as db:
            return dict(db.execute("SELECT name, count FROM tally WHERE minute = ?", (_TOTALS,)))

    def by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        minutes: dict[int, dict[str, int]] = {}
        for minute, name, count in self._database.query(
            "SELECT * FROM tally WHERE minute BETWEEN ? AND ?", (first, last)
        ):
            minutes.setdefault(minute, {})[name] = count
        return minutes

    def add_daily(self, kind: Daily, day: int, counts: Mapping[str, int]) -> None:
        zero = _day_zero(kind)
        with self._database.writing(_TALLY_PATIENCE) as db:
            for_rows(db, _ADD, [(zero + day, *count) for count in counts.items()])
            outdated = zero, zero + day - DAYS_KEPT[kind]
            db.execute("DELETE FROM tally WHERE minute BETWEEN ? AND ?", outdated)

    def by_day(self, kind: Daily, first: int, last: int) -> dict[int, dict[str, int]]:
        zero = _day_zero(kind)
        found = self.by_minute(zero + max(first, 0), zero + last)
        return {minute - zero: counts for minute, counts in found.items()}


def _day_zero(kind: Daily) -> int:
    return -kind * 1_000_000
