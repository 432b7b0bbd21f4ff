"""The write path: an answer becomes an entry at once, and reaches the store in the background."""

import logging
import random
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec.structs import replace

from askonce import values
from askonce.admission.policy import MOMENT, needs_review, review, screen_reply
from askonce.engine.answers import answer_digest
from askonce.engine.coherence import CORRECTIONS_NOTICE, NEWEST_PENDING, LiveEntries, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.indexer import Indexer
from askonce.engine.learning import LearnerWorker, PendingOutcome
from askonce.engine.lessons import grounds_of, outcome_of
from askonce.engine.memory import MemoryTier, Slot, exact_hit
from askonce.engine.request import Lineage, Usage
from askonce.engine.search import Location, LookupMiss, comparable_of
from askonce.errors import StoreError
from askonce.kinds import Kind
from askonce.match.context.rules import is_like
from askonce.match.decision import Withheld
from askonce.match.gate import Route
from askonce.runtime.steps import Notifier, Steps, Wait, blocking
from askonce.runtime.worker import Worker
from askonce.settings import Settings
from askonce.stores.base import Entry, Position, Store, key_tombstone

logger = logging.getLogger("askonce")

# Says whether an answer may be stored: no later call of this process has stored its own first.
Claim: TypeAlias = Callable[[], bool]

_LARGEST_VALUE = 32 * 2**20
# Above this, checking a value for secrets would hold up an event loop.
_SMALL_VALUE = 16 * 2**10
_LONGEST_QUESTION = 100_000
_BATCH = 256
_REST_SECONDS = 0.05
# Just after an invalidation, all processes miss the same popular questions, and wait for one.
_CHANGES_OF_A_REFILL = 16
_QUEUE_BYTES = 128 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 20_000
_SECONDS_WITHOUT_PROGRESS = 10.0
# Entries made together would otherwise expire together.
_JITTER = 0.1
# A revision's other bits tell which process made it.
_SERIAL_BITS = 32


@dataclass(slots=True)
class Answer:
    """What the origin gave, and on what terms."""

    value: object
    data: bytes | None  # the value encoded; None if it is not data
    lineage: Lineage
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    exact_only: bool = False
    keep: bool = True  # if not, it may still go to the callers who wait for it
    is_put: bool = False  # given to `put`, not computed
    shareable: bool = True  # with the callers who wait for it; `Writer.store` decides
    when_written: Callable[[], object] | None = None


@dataclass(slots=True)
class _Write:
    """A queued entry. It must not refer to its request, whose prompt may be far larger."""

    entry: Entry
    yields_since: Position | None = None  # it is dropped if another process writes its key first
    outcome: PendingOutcome | None = None
    when_written: Callable[[], object] | None = None
    tried: bool = False

    def size(self) -> int:
        closest = self.outcome and self.outcome.closest
        return self.entry.size() + (closest.size() if closest else 0)


class Writer:
    """Stores answers, if the rules allow."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        memory: MemoryTier,
        indexer: Indexer | None,
        learner: LearnerWorker,
        counters: Counters,
    ) -> None:
        self.largest_value = min(_LARGEST_VALUE, settings.max_bytes // 2)
        self.written = self.lost = 0
        self.worker: Worker[_Write] = Worker(
            "write", self._write_batch, counters.failed,
            capacity=_QUEUE_BYTES, batch=_BATCH, rest=_REST_SECONDS, enough=NEWEST_PENDING,
        )  # fmt: skip
        self._ttl = settings.ttl
        self._grace = settings.stale_if_error
        self._clock = settings.clock
        self._store = store
        self._follower = follower
        self._entries = entries
        self._memory = memory
        self._indexer = indexer
        self._learner = learner
        self._counters = counters
        self._in_order = threading.Lock()
        self._progress = Notifier()
        self._random = random.Random()
        self._signature = self._random.getrandbits(63 - _SERIAL_BITS)

    def store(self, miss: LookupMiss, answer: Answer, claim: Claim) -> Steps[Entry | None]:
        """Store the answer to a miss. This process can read the returned entry at once."""
        request, is_large = miss.request, len(answer.data or b"") > _SMALL_VALUE
        if (terms := miss.admission) and (
            terms.doubtful
            if answer.is_put or answer.data is None
            else is_large or needs_review(request, terms, answer.value)
        ):
            miss.revise((yield from blocking(review, request, terms.encoder)))
        ttl = request.ttl or self._ttl
        if (terms := miss.admission) and (terms.brief or (terms.doubtful and not answer.is_put)):
            ttl = min(ttl, MOMENT)
        jitter = 0.0 if request.faq_row else _JITTER * self._random.random()
        expires = self._follower.now() + ttl * (1 - jitter)
        answer.lineage.inherit(request.tags, expires, request.store and miss.admission is not None)
        answer.shareable = answer.lineage.storable
        answer.lineage.storable &= answer.keep
        try:
            if request.fresh or request.must_miss or request.context or is_large:
                write = yield from blocking(self._accept, miss, answer, claim)
            else:
                write = self._accept(miss, answer, claim)
        except Exception as error:
            self._counters.failed(error)
            return None
        if not isinstance(write, _Write):
            if miss.admission:
                self._counters.add("skipped." + write)
            return None
        if self._store.log is None:  # there are no local copies to read it from
            yield Wait(self._progress, lambda: write.tried or self.worker.stopping)
        return write.entry

    def write_as_of(self, position: Position, entry: Entry) -> None:
        """Queue a ready-made entry, waiting for room. Invalidations after `position` kill it."""
        entry = replace(entry, epoch=position.epoch, start_sequence=position.number)
        self.worker.wait_for_room()
        with self._in_order:
            if not self._queue(_Write(entry)):
                raise StoreError("the store could not keep up with the new entries")

    def finish(self) -> bool:
        """Wait for the queued writes. False if the store stops taking them."""
        before = self.written
        while not self.worker.drain(_SECONDS_WITHOUT_PROGRESS):
            if self.written == before:
                logger.warning("The store is stuck. Writes lost: %d.", self.worker.backlog)
                return False
            before = self.written
        return True

    def stop(self) -> None:
        self.worker.stop()
        self._progress.notify()

    def _accept(self, miss: LookupMiss, answer: Answer, claim: Claim) -> _Write | str:
        """Queue the answer's entry and put it in the memory tier, or say why not."""
        request, location = miss.request, miss.location
        if why := self._objection(miss, answer):
            self._learner.repeat_audit(miss.lesson or miss)
            return why
        if location is None:
            return "store_unavailable"
        entry = self._entry(miss, location, answer)
        if entry.expires <= entry.created:
            return "expired"
        try:
            result = exact_hit(request.question, entry, self._clock)
        except Exception:  # it would not come back as it went in
            return "not_data"
        if miss.blend:
            miss.blend.audit(request.comparable(answer.value))
        write = _Write(entry, when_written=answer.when_written)
        if self._shows_a_wish_for_faq(miss, answer):
            return "curated"
        write.outcome = outcome_of(miss, entry, answer.value, answer.is_put, answer.exact_only)
        if not (request.fresh or answer.is_put):
            write.yields_since = location.view.position
        elif request.fresh and not answer.is_put and miss.query and claim():
            self._replace_normal_form(write, location, miss.query.question.wording)
        entry = write.entry
        if self._follower.kills(entry):
            return "invalidated"
        with self._in_order:
            if self._overtaken(write) or not claim():
                answer.lineage.storable = False
                return "superseded"
            if not self._queue(write):
                return "queue_full"
            slot = Slot(entry.key, entry, result)
            self._memory.put(request.address, slot, Position(entry.epoch, entry.start_sequence))
        return write

    def _objection(self, miss: LookupMiss, answer: Answer) -> str | None:
        """What is wrong with the answer itself, if anything."""
        if not answer.shareable:
            return "do_not_store"
        unfit = screen_reply(miss.request, answer.value, miss.admission, curated=answer.is_put)
        answer.shareable = unfit in (None, "refusal")
        if answer.data is None:
            return "not_data" if answer.keep else "do_not_store"
        if unfit or not answer.keep:
            answer.lineage.storable = False
            return unfit if answer.keep else "do_not_store"
        if not answer.is_put and self._would_hide_curated(miss):
            return "curated"
        return "too_large" if len(answer.data) > self.largest_value else None

    def _shows_a_wish_for_faq(self, miss: LookupMiss, answer: Answer) -> bool:
        """Whether an FAQ for any prompt was held back, and may serve this prompt from now on."""
        faq = miss.in_faq
        notes = faq and faq.decision and faq.decision.notes
        if not (isinstance(notes, Withheld) and notes.route is Route.PROMPT):
            return False
        assert faq and faq.closest and faq.query and faq.query.host
        comparable = miss.request.comparable
        texts = str(comparable(answer.value)), str(comparable_of(comparable, faq.closest))
        if is_alike := is_like(*texts, miss.request.question):
            self._learner.teach_welcome(faq.query.host)
        return is_alike

    def _would_hide_curated(self, miss: LookupMiss) -> bool:
        """Whether the origin was asked in spite of a curated answer, which must go on serving."""
        request, location = miss.request, miss.location
        if miss.passed_curated or not (location and (request.fresh or request.must_miss)):
            return miss.passed_curated
        # These requests did not look at their own entry.
        held = self._entries.get([location.key])
        if request.must_miss and miss.query:
            held += self._entries.find(
                [location.view.keys.alias(miss.query.scope, miss.query.question.wording)]
            )
        return any(entry and entry.faq_row for entry in held)

    def _entry(self, miss: LookupMiss, location: Location, answer: Answer) -> Entry:
        request, keys, scope_keys = miss.request, location.view.keys, location.scope_keys
        query = None if answer.exact_only else miss.query
        is_brief = miss.admission is not None and miss.admission.brief
        # A document's text is no question, and it would double what its vector takes up.
        is_document = request.kind is Kind.EMBEDDING and query is None
        return Entry(
            key=location.key,
            scope=scope_keys.scope,
            value=answer.data or b"",
            created=self._clock(),
            expires=answer.lineage.expires,
            epoch=location.view.position.epoch,
            start_sequence=location.view.position.number,
            revision=self._signature << _SERIAL_BITS | self._random.getrandbits(_SERIAL_BITS),
            kind=request.kind.value,
            question="" if is_document else values.abridged(request.question, _LONGEST_QUESTION),
            alias=keys.alias(scope_keys.scope, query.question.wording) if query else None,
            pool=scope_keys.pool,
            tags=tuple(sorted(answer.lineage.tags)),
            seconds=answer.seconds,
            model=answer.usage.model,
            input_tokens=answer.usage.input_tokens,
            output_tokens=answer.usage.output_tokens,
            realm=scope_keys.realm if scope_keys.realm != scope_keys.scope else b"",
            wording=keys.wording(query.question.normal if query else request.question),
            faq_row=request.faq_row and keys.alias(scope_keys.scope, request.faq_row),
            grounds=grounds_of(miss, answer.value),
            answer=answer_digest(answer.value) if request.kind is Kind.ANSWER else b"",
            source=request.source,
            grace=0.0 if is_brief else max(self._grace, request.stale_if_error or 0.0),
        )

    def _replace_normal_form(self, write: _Write, location: Location, wording: bytes) -> None:
        """Invalidate the older answers to a fresh answer's question, however they spell it.

        The tombstone would kill the new entry too, so that is dated after it, unless this would
        let it escape somebody else's invalidation.
        """
        entry = write.entry
        alias = location.view.keys.alias(entry.scope, wording)
        (previous,) = self._entries.find([alias])
        if previous is None or previous.faq_row:
            return
        epoch, number = self._follower.invalidate([key_tombstone(alias)]).position
        others = {*entry.tombstones(), CORRECTIONS_NOTICE} - {key_tombstone(alias)}
        if self._store.log is None:
            undisturbed = number == entry.start_sequence + 1
        else:
            undisturbed = not self._follower.invalidated(lambda: others, entry.start_sequence)
        if undisturbed and epoch == entry.epoch:
            write.entry = replace(entry, start_sequence=number)
            if write.outcome:
                write.outcome.entry = write.entry

    def _queue(self, write: _Write) -> bool:
        """Queue a write, unless the queue is full.

        The caller holds `_in_order`, which keeps the pending entries in the queue's order.
        """
        self._entries.add_pending(write.entry)
        if self.worker.offer(
            write, max(write.size(), _LEAST_WEIGHT), urgent=self._is_urgent(write)
        ):
            self._memory.discard_replaced(write.entry)
            return True
        self._entries.remove_pending([write.entry])
        self._counters.warn("queue_full", "The store can't keep up, so new answers are not stored.")
        return False

    def _is_urgent(self, write: _Write) -> bool:
        """Whether others may serve an older value, or be waiting, until this one is written."""
        view = self._follower.view
        if write.yields_since is None or self._store.log is None or view is None:
            return True
        return view.position.number - view.last_tombstone < _CHANGES_OF_A_REFILL

    def _overtaken(self, write: _Write) -> bool:
        """Whether another process has stored this key since the origin was called."""
        since = write.yields_since
        revision = None if since is None else self._follower.revision_since(write.entry.key, since)
        return revision is not None and revision >> _SERIAL_BITS != self._signature

    def _write_batch(self, writes: list[_Write]) -> None:
        """On the writer's thread: store the entries, then hand them to the index and learner."""
        try:
            current = self._not_overtaken(writes)
            entries = [write.entry for write in current]
            if self._indexer:
                entries = self._indexer.with_vectors(entries)
            self._put(entries)
            self._release(writes)
            self._follower.catch_up()
            if self._indexer:
                self._indexer.wrote(entries)
            for write in current:
                if write.outcome:
                    self._learner.teach(write.outcome, write.size())
        finally:
            self._entries.remove_pending(write.entry for write in writes)
            self._release(writes)

    def _not_overtaken(self, writes: list[_Write]) -> list[_Write]:
        if self._store.log and any(write.yields_since for write in writes):
            with suppress(StoreError):  # the write will find that out too, and count it
                self._follower.catch_up()
        current = [write for write in writes if not self._overtaken(write)]
        if dropped := len(writes) - len(current):
            self._counters.add("skipped.superseded", dropped)
        return current

    def _put(self, entries: list[Entry]) -> None:
        try:
            if entries:
                self._store.put(entries)
        except StoreError:
            self.lost += len(entries)
            self._counters.add("skipped.store_unavailable", len(entries))
            self._counters.warn("lost", f"The store failed. Writes lost so far: {self.lost}.")
            raise
        self.written += len(entries)
        self._counters.add("stored", len(entries))

    def _release(self, writes: Sequence[_Write]) -> None:
        """Let those who wait for these writes, here or in other processes, go on."""
        for write in writes:
            if not write.tried and write.when_written:
                write.when_written()
            write.tried = True
        self._progress.notify()
