"""Topics: the cached answers of one pool that answer the same question in different words.

Entries belong together if they say the same, or if the learner has put their questions in one
group. Two curated answers that differ never do, and a wording that was taken out is a topic of its
own. A topic has no stored name: the id of any of its entries stands for it. Every method may block,
and raises `StoreError`.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from askonce.engine.answers import answer_of, is_shared_by_chance
from askonce.engine.catalog import Catalog, Row
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.counters import Counters, entry_name, report_name
from askonce.kinds import Kind
from askonce.match.decision import Query
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.stores.base import DAYS_KEPT, Daily, Entry, Position, Store

_WORDINGS_SHOWN, _ANSWERS_SHOWN = 4, 3
_BATCH = 200
_ATTEMPTS = 3


class TopicSummary(NamedTuple):
    """A topic's figures, and some or all of its entries."""

    size: int  # entries
    hits: int  # in the last week
    misses: int  # that became its entries
    reports: int  # of wrong answers, by the application, in the last week
    approved: int  # entries
    approved_until: float | None  # when the first of those expires
    answer_count: int
    wordings: list[tuple[Entry, int]]  # with the hits of each; the most hit first
    answers: list[tuple[Entry, int]]  # an entry, and how many say the same; the commonest first


class Topics:
    """Finds topics and ranks them by their traffic."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        reader: Reader,
        matcher: Matcher,
        counters: Counters,
        catch_up: Callable[[], object],
    ) -> None:
        """`catch_up` waits for this process's writer and learner, and sends its counts."""
        self.catalog = Catalog(store)
        self._follower = follower
        self._entries = entries
        self._reader = reader
        self._matcher = matcher
        self._counters = counters
        self.catch_up = catch_up

    def ranked(
        self, count: int, text: str = "", approved: bool | None = None, pool: bytes = b""
    ) -> tuple[list[TopicSummary], int]:
        """The busiest topics, and how many there are in all.

        They may be limited to those with this `text` in their questions, or to pools that start so.
        """
        self.catch_up()
        traffic, words = self._traffic(), text.casefold().split()

        def load(rows: list[Row]) -> tuple[int, int]:
            hits = sum([traffic.get(entry_name(row.key), 0) + row.computed for row in rows])
            return hits, len(rows)

        for _ in range(_ATTEMPTS):  # another, if some entries turn out to be gone
            topics = self._grouped(self._rows(pool))
            if approved is not None:
                topics = [rows for rows in topics if all(r.faq_row for r in rows) == approved]
            if words:
                topics = [rows for rows in topics if _mentions(rows, words)]
            busiest = heapq.nlargest(count, topics, load)
            found = [self._summary(rows, traffic, whole=False) for rows in busiest]
            if all(found):
                break
        return list(filter(None, found)), len(topics)

    def around(self, key: bytes) -> TopicSummary | None:
        """The topic of this entry, with all its entries. None if the entry is gone."""
        self.catch_up()
        rows = self._rows()
        if (own := next((row for row in rows if row.key == key), None)) is None:
            return None
        topics = self._grouped([row for row in rows if row.pool == own.pool])
        rows = next(rows for rows in topics if any(row is own for row in rows))
        entries = self._read(row.key for row in rows)
        if key not in entries:
            return None
        rows = [row for row in rows if row.key in entries]
        return self._summary(rows, self._traffic(), whole=True, entries=entries)

    def position(self) -> Position:
        """The store's position, to be noted before reading entries that are to be rewritten."""
        return self._follower.current_view().position

    def approved(self, pool: bytes) -> list[list[Entry]]:
        """The curated entries of each topic that has any."""
        self.catch_up()
        rows = [row for row in self._rows(pool) if row.faq_row]
        found = (self._read(row.key for row in topic) for topic in self._grouped(rows))
        return [list(entries.values()) for entries in found if entries]

    def saying_the_same(self, entry: Entry) -> list[Entry]:
        """The entries of this one's scope that have its answer, its row or its normal form."""
        answer = None if is_shared_by_chance(answer_of(entry)) else answer_of(entry)
        names = {entry.alias, entry.faq_row} - {None, b""}
        rows = (row for row in self._rows() if row.scope == entry.scope)
        same = (r for r in rows if r.answer == answer or names & {r.alias, r.faq_row})
        apart = self.apart(entry)
        return list(self._read(r.key for r in same if self.apart(r) == apart).values())

    def apart(self, entry: Entry | Row) -> bytes:
        """Names the topic of a wording that was taken out. Empty for any other."""
        is_apart = self._matcher.corrections.is_apart(entry.pool, entry.wording)
        return entry.pool + entry.wording if is_apart else b""

    def group_of(self, entry: Entry) -> int | None:
        """The learner's group for an entry's question."""
        if entry.alias is None:
            return None
        query = Query(self._reader.question(entry.question), Kind.ANSWER, entry.scope, entry.pool)
        pool = self._matcher.pool(query)
        group = pool and pool.group_of(query.member_id())
        return group.id if group else None

    def _rows(self, pool: bytes = b"") -> list[Row]:
        rows = self.catalog.rows(self._follower.now())
        return [row for row in rows if row.pool.startswith(pool)] if pool else rows

    def _grouped(self, rows: Sequence[Row]) -> list[list[Row]]:
        by_saying: dict[bytes, list[Row]] = defaultdict(list)
        together = []
        for row in rows:
            apart = self.apart(row)
            by_saying[apart or row.saying].append(row)
            if not apart:
                together.append(row)
        groups = self._groups({row.pool for row in rows})
        placed = [r for r in together if r.alias in groups and not is_shared_by_chance(r.answer)]
        curated = {row.saying for row in together if row.faq_row}
        leaders: dict[tuple[bytes, int], bytes] = {}  # the saying that each group's rows join
        for row in sorted(placed, key=lambda row: not row.faq_row):
            leader = leaders.setdefault((row.pool, groups[row.alias]), row.saying)
            if leader != row.saying and row.saying not in curated and leader in by_saying:
                by_saying[leader] += by_saying.pop(row.saying, ())
        return list(by_saying.values())

    def _groups(self, pools: Iterable[bytes]) -> dict[bytes | None, int]:
        """The learner's group for each alias."""
        alias, blank = self._follower.current_view().keys.alias, self._reader.question("")
        found = (self._matcher.pool(Query(blank, Kind.ANSWER, b"", pool)) for pool in pools)
        ids = (pool.group_ids() for pool in found if pool)
        return {alias(*member): group for groups in ids for member, group in groups.items()}

    def _summary(
        self,
        rows: list[Row],
        traffic: Counter[str],
        *,
        whole: bool,
        entries: dict[bytes, Entry] | None = None,
    ) -> TopicSummary | None:
        """None if an entry that it would show is gone."""
        hits = {row.key: traffic.get(entry_name(row.key), 0) for row in rows}
        rows = sorted(rows, key=lambda row: (not row.faq_row, -hits[row.key]))
        sayings = Counter(row.answer for row in rows)
        first = {row.answer: row.key for row in reversed(rows)}
        answers = sayings.most_common(None if whole else _ANSWERS_SHOWN)
        wordings = [row.key for row in rows[: None if whole else _WORDINGS_SHOWN]]
        wanted = {*wordings, *(first[answer] for answer, _ in answers)}
        if len(entries := entries or self._read(wanted)) < len(wanted):
            return None
        ends = [row.expires for row in rows if row.faq_row]
        return TopicSummary(
            len(rows),
            sum(hits.values()),
            sum(row.computed for row in rows),
            sum(traffic.get(name, 0) for name in {report_name(r.pool, r.answer) for r in rows}),
            len(ends),
            min(ends, default=None),
            len(sayings),
            [(entries[key], hits[key]) for key in wordings],
            [(entries[first[answer]], count) for answer, count in answers],
        )

    def _read(self, keys: Iterable[bytes]) -> dict[bytes, Entry]:
        wanted, found = list(keys), dict[bytes, Entry]()
        for start in range(0, len(wanted), _BATCH):
            found |= {e.key: e for e in self._entries.get(wanted[start : start + _BATCH]) if e}
        self.catalog.discard(key for key in wanted if key not in found)
        return found

    def _traffic(self) -> Counter[str]:
        return self._counters.lately(Daily.ENTRIES, DAYS_KEPT[Daily.ENTRIES])


def _mentions(rows: list[Row], words: list[str]) -> bool:
    text = "\n".join([row.question for row in rows]).casefold()
    return all(word in text for word in words)
