"""A journal and a tally that live in this process alone."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Generic, TypeVar

from askonce.stores.base import DAYS_KEPT, MINUTES_KEPT, RECORDS_KEPT, Daily, Topic

T = TypeVar("T")


class Numbered(Generic[T]):
    """The newest items of a sequence that is numbered from 1. The caller locks."""

    def __init__(self, kept: int) -> None:
        self.items: deque[T] = deque(maxlen=kept)
        self.last = 0

    def add(self, item: T) -> None:
        self.items.append(item)
        self.last += 1

    def after(self, number: int, limit: int) -> list[tuple[int, T]]:
        return list(islice(self.since(number), limit))

    def since(self, number: int) -> Iterator[tuple[int, T]]:
        unread = min(max(self.last - number, 0), len(self.items))
        read = len(self.items) - unread
        # Readers are mostly near the end, and a deque is slow to reach the middle.
        if unread < read:
            return enumerate(
                list(islice(reversed(self.items), unread))[::-1], self.last - unread + 1
            )
        return enumerate(islice(self.items, read, None), self.last - unread + 1)


class MemoryJournal:
    """A `Journal` in memory. A deleted record leaves None in its place."""

    def __init__(self, lock: threading.RLock, max_bytes: int) -> None:
        self._lock = lock
        self._max_bytes = max_bytes
        self._topics = {topic: Numbered[bytes | None](RECORDS_KEPT[topic]) for topic in Topic}

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        with self._lock:
            kept = self._topics[topic]
            for record in records:
                kept.add(record)
            if topic is Topic.TRAINING_EVENTS:
                while len(kept.items) > training_events_kept(self._max_bytes):
                    kept.items.popleft()

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        with self._lock:
            found = self._topics[topic].since(after)
            return list(islice(((n, record) for n, record in found if record is not None), limit))

    def erase(self, topic: Topic) -> None:
        with self._lock:
            self._topics[topic].items.clear()

    def delete(self, topic: Topic, numbers: Sequence[int]) -> None:
        with self._lock:
            kept = self._topics[topic]
            for number in numbers:
                if 0 <= kept.last - number < len(kept.items):
                    kept.items[number - kept.last - 1] = None
            while kept.items and kept.items[0] is None:
                kept.items.popleft()


def training_events_kept(max_bytes: int) -> int:
    """How many training events a store keeps: at about 2 KB each, a quarter of it at most."""
    return min(RECORDS_KEPT[Topic.TRAINING_EVENTS], max_bytes // 8_000)


class MemoryTally:
    """A `Tally` in memory."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock
        self._totals: Counter[str] = Counter()
        self._minutes: dict[int, Counter[str]] = {}
        self._days: dict[Daily, dict[int, Counter[str]]] = {kind: {} for kind in Daily}

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        with self._lock:
            self._totals.update(counts)
            if minute not in self._minutes:
                self._minutes = {
                    m: c for m, c in self._minutes.items() if m > minute - MINUTES_KEPT
                }
            self._minutes.setdefault(minute, Counter()).update(counts)

    def totals(self) -> dict[str, int]:
        with self._lock:
            return dict(self._totals)

    def by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        with self._lock:
            return {m: dict(counts) for m, counts in self._minutes.items() if first <= m <= last}

    def add_daily(self, kind: Daily, day: int, counts: Mapping[str, int]) -> None:
        with self._lock:
            days = {d: c for d, c in self._days[kind].items() if d > day - DAYS_KEPT[kind]}
            days.setdefault(day, Counter()).update(counts)
            self._days[kind] = days

    def by_day(self, kind: Daily, first: int, last: int) -> dict[int, dict[str, int]]:
        with self._lock:
            return {d: dict(counts) for d, counts in self._days[kind].items() if first <= d <= last}
