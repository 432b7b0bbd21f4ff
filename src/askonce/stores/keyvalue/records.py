"""The journal, the tally and the leases of a key-value store."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from askonce.runtime.breaker import Pace
from askonce.stores.base import DAYS_KEPT, MINUTES_KEPT, RECORDS_KEPT, Daily, Topic
from askonce.stores.keyvalue.table import Table, TableItem

_Counts = dict[str, int]
_NAMES_IN_A_READ = 100
_MOST_DAILY_COUNTS = 2_000  # an item has a limited size, so the lowest counts make room


class _TopicSpan(NamedTuple):
    """A topic's records are numbered from above `start` up to `last`."""

    start: int
    last: int


class TableJournal:
    """A `Journal` with an item for each record, and one for each topic's span.

    A record is written under the next free number before the span grows to show it. So a gap in
    the span is an evicted or deleted record, never one that is still on its way. An evicted
    correction may have barred an entry, so the first to find that gap retires all entries.
    """

    def __init__(self, table: Table, retire_all: Callable[[], None]) -> None:
        self._table = table
        self._retire_all = retire_all

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        table, pace, kept = self._table, Pace.BACKGROUND, RECORDS_KEPT[topic]
        before = table.update(f"j:{topic}", _TopicSpan, _or_new, pace)
        last = before.last
        for record in records[-kept:]:
            last += 1
            while not table.add(TableItem(f"j:{topic}:{last}", record), pace):
                last += 1

        def grow(span: _TopicSpan | None) -> _TopicSpan:
            span = _or_new(span)
            return _TopicSpan(max(span.start, last - kept), max(span.last, last))

        after = table.update(f"j:{topic}", _TopicSpan, grow, pace)
        table.delete(_names(topic, before.start, min(after.start, last)), pace)

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        [span] = self._table.load([f"j:{topic}"], _TopicSpan, Pace.BACKGROUND)
        if span is None:
            return []
        found: list[tuple[int, bytes]] = []
        after = max(after, span.start)
        while after < span.last and len(found) < limit:
            last = min(span.last, after + limit)
            records = self._table.read(_names(topic, after, last), Pace.BACKGROUND)
            if topic is Topic.CORRECTIONS and None in records:
                self._close_gaps([n for n, r in enumerate(records, after + 1) if r is None])
            found += [(n, r) for n, r in enumerate(records, after + 1) if r is not None]
            after = last
        return found[:limit]

    def _close_gaps(self, numbers: list[int]) -> None:
        topic = Topic.CORRECTIONS
        [span] = self._table.load([f"j:{topic}"], _TopicSpan, Pace.BACKGROUND)
        # The span has moved on if they were erased or trimmed while we read.
        if evicted := [number for number in numbers if span and number > span.start]:
            self._retire_all()
            self._table.write([TableItem(f"j:{topic}:{n}", b"") for n in evicted], Pace.BACKGROUND)

    def delete(self, topic: Topic, numbers: Sequence[int]) -> None:
        if not numbers:
            return
        self._table.delete([f"j:{topic}:{number}" for number in numbers], Pace.ESSENTIAL)
        # Or every reader would look for the oldest records again.
        oldest = min([max(numbers) + 1, *(n for n, _ in self.read(topic, 0, _NAMES_IN_A_READ))])

        def shrink(span: _TopicSpan | None) -> _TopicSpan:
            span = _or_new(span)
            return span._replace(start=max(span.start, oldest - 1))

        self._table.update(f"j:{topic}", _TopicSpan, shrink, Pace.ESSENTIAL)

    def erase(self, topic: Topic) -> None:
        def empty(span: _TopicSpan | None) -> _TopicSpan:
            span = _or_new(span)
            return _TopicSpan(span.last, span.last)

        before = self._table.update(f"j:{topic}", _TopicSpan, _or_new, Pace.ESSENTIAL)
        after = self._table.update(f"j:{topic}", _TopicSpan, empty, Pace.ESSENTIAL)
        last = min(after.last, before.start + 2 * RECORDS_KEPT[topic])
        self._table.delete(_names(topic, before.start, last), Pace.ESSENTIAL)


def _or_new(span: _TopicSpan | None) -> _TopicSpan:
    """The span, or an empty one that starts from the clock, so numbers rise after an eviction."""
    now = time.time_ns() // 1000
    return span or _TopicSpan(now, now)


def _names(topic: Topic, after: int, last: int) -> list[str]:
    return [f"j:{topic}:{number}" for number in range(after + 1, last + 1)]


class TableTally:
    """A `Tally` with an item for the totals, and one for each minute and day."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        added = partial(_added, counts, None)
        self._table.update(f"c:{minute}", _Counts, added, Pace.BACKGROUND, MINUTES_KEPT * 60)
        self._table.update("c", _Counts, added, Pace.BACKGROUND)

    def totals(self) -> _Counts:
        return self._table.load(["c"], _Counts, Pace.REQUEST)[0] or {}

    def by_minute(self, first: int, last: int) -> dict[int, _Counts]:
        minutes = range(max(first, last - MINUTES_KEPT), last + 1)
        return self._read("c", minutes)

    def add_daily(self, kind: Daily, day: int, counts: Mapping[str, int]) -> None:
        added, seconds = partial(_added, counts, _MOST_DAILY_COUNTS), DAYS_KEPT[kind] * 86_400
        self._table.update(f"c:d{kind}:{day}", _Counts, added, Pace.BACKGROUND, seconds)

    def by_day(self, kind: Daily, first: int, last: int) -> dict[int, _Counts]:
        return self._read(f"c:d{kind}", range(first, last + 1))

    def _read(self, prefix: str, times: range) -> dict[int, _Counts]:
        found = self._table.load([f"{prefix}:{when}" for when in times], _Counts, Pace.BACKGROUND)
        return {when: counts for when, counts in zip(times, found, strict=True) if counts}


def _added(counts: Mapping[str, int], most: int | None, old: _Counts | None) -> _Counts:
    total = Counter(old)
    total.update(counts)
    return dict(total.most_common(most))


class _Lease(NamedTuple):
    holder: bytes
    until: float


class TableLeases:
    """`Leases` that go by the machines' clocks. Skew costs an origin call or some waiting."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        def taken(lease: _Lease | None) -> _Lease:
            now = time.time()
            held = lease and lease.holder != holder and lease.until > now
            return lease if lease and held else _Lease(holder, now + seconds)

        lease = self._table.update(f"l:{key.hex()}", _Lease, taken, Pace.REQUEST, seconds)
        return lease.holder == holder

    def renew(self, keys: Sequence[bytes], holder: bytes, seconds: float) -> None:
        """Not atomic: at worst it overwrites a lease that was taken just as ours lapsed."""
        names = [f"l:{key.hex()}" for key in keys]
        leases = zip(names, self._table.load(names, _Lease, Pace.BACKGROUND), strict=True)
        ours = [name for name, lease in leases if lease and lease.holder == holder]
        renewed = msgspec.msgpack.encode(_Lease(holder, time.time() + seconds if seconds else 0))
        self._table.write([TableItem(name, renewed, seconds) for name in ours], Pace.BACKGROUND)
