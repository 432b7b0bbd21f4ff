"""Counts what happens in this process, and adds it to the store's tally."""

import logging
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterable

import msgspec

from askonce.encoders.native import native_call
from askonce.engine.request import Usage
from askonce.errors import AskonceError, EncoderError, StoreError
from askonce.kinds import Cause, Tier
from askonce.result import FailedAudit, Pair
from askonce.stores import excerpts
from askonce.stores.base import RECORDS_KEPT, Entry, Position, Store, Topic

logger = logging.getLogger("askonce")

_SECONDS_BETWEEN_WARNINGS = 10.0
# Clients choose model names, and each name takes rows of the tally for good.
_MOST_MODELS = 100
_LONGEST_MODEL = 200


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
            topic: deque(maxlen=RECORDS_KEPT[topic]) for topic in (Topic.HITS, Topic.AUDITS)
        }
        self._models: set[str] = set()
        self._warned: dict[object, float] = {}

    def add(self, name: str, count: int = 1) -> None:
        with self._lock:
            self._unsent[name] += count

    def miss(self, cause: Cause) -> None:
        self.add("misses." + cause)

    def add_hits(self, hits: Iterable[tuple[Tier, Entry | None, int]]) -> None:
        """Count the hits that each entry served on a tier, and what they saved."""
        for tier, entry, count in hits:
            self.add("hits." + tier, count)
            if entry is not None:
                self.saved(entry, count)
                if entry.faq_row and tier is not Tier.EXACT:
                    self.add("unaudited", count)

    def collapsed(self, entry: Entry | None) -> None:
        """Count a caller who shared another's call to the origin."""
        self.add_hits([(Tier.EXACT, entry, 1)])
        self.add("collapsed")

    def saved(self, entry: Entry, count: int) -> None:
        if entry.seconds or entry.model:
            usage = Usage(entry.model, entry.input_tokens, entry.output_tokens)
            self.add_saving(entry.seconds, usage, count)

    def add_saving(self, seconds: float, usage: Usage, count: int = 1, prefix: str = "") -> None:
        with self._lock:
            self._unsent[prefix + "saved.microseconds"] += round(seconds * 1e6) * count
            if usage.input_tokens or usage.output_tokens:
                if len(self._models) < _MOST_MODELS and len(usage.model) <= _LONGEST_MODEL:
                    self._models.add(usage.model)
                model = usage.model if usage.model in self._models else ""
                self._unsent[f"{prefix}saved.input.{model}"] += usage.input_tokens * count
                self._unsent[f"{prefix}saved.output.{model}"] += usage.output_tokens * count

    def show(
        self, event: Pair | FailedAudit, position: Position, tombstones: Iterable[str]
    ) -> None:
        """List a semantic hit or a failed audit for operators, until a tombstone erases it."""
        topic = Topic.HITS if isinstance(event, Pair) else Topic.AUDITS
        self._shown[topic].append((position, tombstones, event))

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
            for topic, shown in self._shown.items():
                if made := [
                    excerpts.Excerpt(position, list(names), msgspec.msgpack.encode(event))
                    for position, names, event in (shown.popleft() for _ in range(len(shown)))
                ]:
                    excerpts.add(self._store, topic, made)

    def totals(self) -> tuple[Counter[str], bool]:
        """The counts of all processes, and whether the store answered."""
        try:
            self.send()
            with self._sending:
                self._known = Counter(self._store.tally.totals())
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
