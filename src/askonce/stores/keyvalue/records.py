"""The journal, the tally and the leases."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from askonce.stores.base import MINUTES_KEPT, RECORDS_KEPT, Topic
from askonce.stores.breaker import Pace
from askonce.stores.keyvalue.table import Item, Table

_Counts = dict[str, int]


class _Span(NamedTuple):
    """A topic's records are numbered from above `start` up to `last`."""

    start: int
    last: int


class TableJournal:
    """A record is written under the next free number before the span grows to show it.

    So a gap within the span is an evicted record, never one that is still on its way.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        table, pace, kept = self._table, Pace.BACKGROUND, RECORDS_KEPT[topic]
        before = table.update(f"j:{topic}", _Span, _or_new, pace)
        last = before.last
        for record in records[-kept:]:
            last += 1
            while not table.add(Item(f"j:{topic}:{last}", record), pace):
                last += 1

        def grow(span: _Span | None) -> _Span:
            span = _or_new(span)
            return _Span(max(span.start, last - kept), max(span.last, last))

        after = table.update(f"j:{topic}", _Span, grow, pace)
        table.delete(_names(topic, before.start, min(after.start, last)), pace)

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        [span] = self._table.load([f"j:{topic}"], _Span, Pace.BACKGROUND)
        if span is None:
            return []
        found: list[tuple[int, bytes]] = []
        after = max(after, span.start)
        while after < span.last and len(found) < limit:
            last = min(span.last, after + limit)
            records = self._table.read(_names(topic, after, last), Pace.BACKGROUND)
            found += [(n, r) for n, r in enumerate(records, after + 1) if r is not None]
            after = last
        return found[:limit]

    def erase(self, topic: Topic) -> None:
        def empty(span: _Span | None) -> _Span:
            span = _or_new(span)
            return _Span(span.last, span.last)

        before = self._table.update(f"j:{topic}", _Span, _or_new, Pace.ESSENTIAL)
        after = self._table.update(f"j:{topic}", _Span, empty, Pace.ESSENTIAL)
        last = min(after.last, before.start + 2 * RECORDS_KEPT[topic])
        self._table.delete(_names(topic, before.start, last), Pace.ESSENTIAL)


def _or_new(span: _Span | None) -> _Span:
    """Counting starts from the clock, so that numbers still rise after an eviction."""
    now = time.time_ns() // 1000
    return span or _Span(now, now)


def _names(topic: Topic, after: int, last: int) -> list[str]:
    return [f"j:{topic}:{number}" for number in range(after + 1, last + 1)]


class TableTally:
    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        def added(old: _Counts | None) -> _Counts:
            total = Counter(old)
            total.update(counts)
            return dict(total)

        self._table.update(f"c:{minute}", _Counts, added, Pace.BACKGROUND, MINUTES_KEPT * 60)
        self._table.update("c", _Counts, added, Pace.BACKGROUND)

    def totals(self) -> _Counts:
        return self._table.load(["c"], _Counts, Pace.REQUEST)[0] or {}

    def by_minute(self, first: int, last: int) -> dict[int, _Counts]:
        minutes = range(max(first, last - MINUTES_KEPT), last + 1)
        found = self._table.load([f"c:{minute}" for minute in minutes], _Counts, Pace.BACKGROUND)
        return {minute: counts for minute, counts in zip(minutes, found, strict=True) if counts}


class _Lease(NamedTuple):
    holder: bytes = b""
    until: float = 0.0


class TableLeases:
    """These go by the machines' clocks. Skew costs an origin call or some waiting."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        def taken(lease: _Lease | None) -> _Lease:
            now = time.time()
            held = lease and lease.holder != holder and lease.until > now
            return lease if lease and held else _Lease(holder, now + seconds)

        lease = self._table.update(f"l:{key.hex()}", _Lease, taken, Pace.REQUEST, seconds)
        return lease.holder == holder

    def release(self, key: bytes, holder: bytes) -> None:
        def freed(lease: _Lease | None) -> _Lease:
            return lease if lease and lease.holder != holder else _Lease()

        self._table.update(f"l:{key.hex()}", _Lease, freed, Pace.BACKGROUND, 1)
