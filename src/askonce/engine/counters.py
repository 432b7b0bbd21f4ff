"""Counts what happens in this process, and adds it to the store's tally."""

import logging
import threading
import time
import traceback
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable

import msgspec

from askonce.encoders.native import native_call
from askonce.engine.request import Usage
from askonce.errors import AskonceError, EncoderError, StoreError
from askonce.kinds import Cause, Kind, Tier
from askonce.result import FailedAudit, Pair
from askonce.stats import REVIEW_DAYS, REVIEWED, REVIEWED_WRONG, namespace_of
from askonce.stores import excerpts
from askonce.stores.base import RECORDS_KEPT, Daily, Entry, Position, Store, Topic

logger = logging.getLogger("askonce")

_SECONDS_BETWEEN_WARNINGS = 10.0
# Clients choose model names, and each name takes rows of the tally for good.
_MOST_MODELS = 100
_LONGEST_MODEL = 200
_MOST_NAMESPACES = 500  # that a process tells apart in one day
_OTHER_NAMESPACES = "(other)"
_DAY = 86_400


def entry_name(key: bytes) -> str:
    """Names the daily count of an entry's hits."""
    return key[:8].hex()


def report_name(pool: bytes, answer: bytes) -> str:
    """Names the daily count of the reports that an answer was wrong."""
    return "r" + (pool[:4] + answer[:6]).hex()


class Counters:
    """Counts without I/O. `send` hands the counts, and the recent hits, to the store."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._unsent: Counter[str] = Counter()
        self._known: Counter[str] = Counter()  # the store's totals, as far as we know
        self._shown: dict[Topic, deque[tuple[Position, Iterable[str], object]]] = {
            topic: deque(maxlen=RECORDS_KEPT[topic])
            for topic in (Topic.HITS, Topic.AUDITS, Topic.SAMPLES)
        }
        self._daily: dict[tuple[Daily, int], Counter[str]] = defaultdict(Counter)  # unsent
        self._namespaces: tuple[int, set[str]] = 0, set()  # a day, and those named on it
        self._models: set[str] = set()
        self._warned: dict[object, float] = {}

    def add(self, name: str, count: int = 1, tags: Iterable[str] | None = None) -> None:
        """With a request's `tags`, it also counts for the day and the request's namespace."""
        with self._lock:
            self._unsent[name] += count
            if tags is not None:
                day, namespace = self._today(), namespace_of(tags)
                if self._namespaces[0] != day:
                    self._namespaces = day, {""}
                if len(named := self._namespaces[1]) < _MOST_NAMESPACES:
                    named.add(namespace)
                namespace = namespace if namespace in named else _OTHER_NAMESPACES
                self._daily[Daily.USAGE, day][f"{namespace}\n{name}"] += count

    def miss(self, cause: Cause, tags: Iterable[str]) -> None:
        self.add("misses." + cause, 1, tags)

    def add_hits(self, hits: Iterable[tuple[Tier, Entry | None, int]]) -> None:
        """Count the hits that each entry served on a tier, and what they saved."""
        for tier, entry, count in hits:
            self.add("hits." + tier, count, entry.tags if entry else ())
            if entry is not None:
                self.saved(entry, count)
                if entry.kind == Kind.ANSWER:
                    self.add_traffic(entry.key, count)
                if entry.faq_row and tier is not Tier.EXACT:
                    self.add("unaudited", count)

    def add_traffic(self, key: bytes, hits: int) -> None:
        """Count hits towards the topic of the entry with this key."""
        with self._lock:
            self._daily[Daily.ENTRIES, self._today()][entry_name(key)] += hits

    def reported(self, pool: bytes, answer: bytes) -> None:
        with self._lock:
            self._daily[Daily.ENTRIES, self._today()][report_name(pool, answer)] += 1

    def reviewed(self, day: int, namespace: str, verdicts: int, wrong: int) -> None:
        """Add people's verdicts on the hits of a day. It blocks, and raises `StoreError`."""
        counts = {f"{namespace}\n{REVIEWED}": verdicts, f"{namespace}\n{REVIEWED_WRONG}": wrong}
        self._store.tally.add_daily(Daily.REVIEW, day, counts)

    def collapsed(self, entry: Entry | None, tags: Iterable[str]) -> None:
        """Count a caller who shared another's call to the origin."""
        if entry is None:
            self.add("hits." + Tier.EXACT, 1, tags)
        else:
            self.add_hits([(Tier.EXACT, entry, 1)])
        self.add("collapsed")

    def saved(self, entry: Entry, count: int) -> None:
        if entry.seconds or entry.model:
            usage = Usage(entry.model, entry.input_tokens, entry.output_tokens)
            self.add_saving(entry.seconds, usage, entry.tags, count)

    def add_saving(
        self, seconds: float, usage: Usage, tags: Iterable[str], count: int = 1, prefix: str = ""
    ) -> None:
        self.add(prefix + "saved.microseconds", round(seconds * 1e6) * count)
        if usage.input_tokens or usage.output_tokens:
            if len(self._models) < _MOST_MODELS and len(usage.model) <= _LONGEST_MODEL:
                self._models.add(usage.model)
            model = usage.model if usage.model in self._models else ""
            self.add(f"{prefix}saved.input.{model}", usage.input_tokens * count, tags)
            self.add(f"{prefix}saved.output.{model}", usage.output_tokens * count, tags)

    def show(self, event: object, position: Position, tombstones: Iterable[str]) -> None:
        """List a semantic hit, a failed audit or a sample, until a tombstone erases it."""
        lists: dict[type, Topic] = {Pair: Topic.HITS, FailedAudit: Topic.AUDITS}
        self._shown[lists.get(type(event), Topic.SAMPLES)].append((position, tombstones, event))

    def recent_hits(self) -> list[Pair]:
        self.send()
        records = excerpts.read(self._store, Topic.HITS)
        return [msgspec.msgpack.decode(record, type=Pair) for _, record in reversed(records)]

    def warn(self, topic: object, message: str) -> None:
        """Log a warning, unless one on this topic was logged a moment ago."""
        if (now := time.monotonic()) >= self._warned.get(topic, 0):
            self._warned[topic] = now + _SECONDS_BETWEEN_WARNINGS
            logger.warning("%s", message)

    def failed(self, error: Exception) -> Cause:
        """Count and log a failure of the cache, and say what kind of miss it makes."""
        if isinstance(error, StoreError):
            part, cause = "store", Cause.STORE_UNAVAILABLE
        elif isinstance(error, EncoderError):
            part, cause = "encoder", Cause.ENCODER_UNAVAILABLE
        else:
            part, cause = "other", Cause.ERROR
        self.add("errors." + part)
        if not (part == "encoder" and native_call.exiting):
            self.warn(type(error), f"Going on without the cache: {_without_user_text(error)}")
        return cause

    def send(self) -> None:
        with self._sending:
            with self._lock:
                counts, self._unsent = self._unsent, Counter()
            try:
                if counts:
                    self._store.tally.add(int(self._clock() // 60), counts)
            except StoreError:
                with self._lock:
                    self._unsent.update(counts)
                raise
            self._known.update(counts)
            self._send_daily()
            for topic, shown in self._shown.items():
                if made := [
                    excerpts.Excerpt(position, list(names), msgspec.msgpack.encode(event))
                    for position, names, event in (shown.popleft() for _ in range(len(shown)))
                ]:
                    excerpts.add(self._store, topic, made)

    def _send_daily(self) -> None:
        with self._lock:
            unsent, self._daily = self._daily, defaultdict(Counter)
        try:
            for (kind, day), counts in list(unsent.items()):
                self._store.tally.add_daily(kind, day, counts)
                del unsent[kind, day]
        finally:
            with self._lock:
                for (kind, day), counts in unsent.items():
                    if kind is Daily.USAGE:  # those of entries would grow throughout an outage
                        self._daily[kind, day].update(counts)

    def by_day(self, kind: Daily, days: int) -> dict[int, dict[str, int]]:
        """The counts of all processes on each of the last days, today included."""
        self.send()
        return self._store.tally.by_day(kind, self._today() - days + 1, self._today())

    def lately(self, kind: Daily, days: int) -> Counter[str]:
        """`by_day`, summed."""
        total: Counter[str] = Counter()
        for counts in self.by_day(kind, days).values():
            total.update(counts)
        return total

    def _today(self) -> int:
        return int(self._clock() // _DAY)

    def totals(self) -> tuple[Counter[str], bool]:
        """The counts of all processes, with recent verdicts, and whether the store answered."""
        try:
            self.send()
            with self._sending:
                totals, today = Counter(self._store.tally.totals()), self._today()
                days = self._store.tally.by_day(Daily.REVIEW, today - REVIEW_DAYS + 1, today)
                for name, count in (pair for day in days.values() for pair in day.items()):
                    totals[name.rpartition("\n")[2]] += count
                self._known = totals
            answered = True
        except StoreError:
            answered = False
        with self._sending, self._lock:
            return self._known + self._unsent, answered


def _without_user_text(error: Exception) -> str:
    """Other people's error messages may quote a question, so only their place is logged."""
    if isinstance(error, AskonceError):
        return str(error)
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"
