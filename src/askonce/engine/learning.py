"""Runs the learner off the request path, and shares what it learns through the store's journal.

Each training event is kept as an excerpt, so erasing a scope or a user erases what it taught.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from askonce.encoders.managed import ManagedEncoder
from askonce.engine.coherence import CORRECTIONS_NOTICE, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.migration import Migration, answer_text
from askonce.engine.search import LookupMiss, comparable_of
from askonce.kinds import Cause, Kind
from askonce.match.context.items import decode_grounds
from askonce.match.decision import Comparable, Decision, Outcome, Query, Withheld
from askonce.match.learner.events import Audit
from askonce.match.learner.picks import Picked
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import FailedAudit, Pair
from askonce.runtime.inline import InlineRunner
from askonce.runtime.worker import Worker
from askonce.stats import FAILED_AUDITS
from askonce.stores import excerpts
from askonce.stores.base import (
    EVERYTHING,
    Changes,
    Entry,
    Position,
    Store,
    Tombstone,
    Topic,
    key_tombstone,
    scope_tombstone,
    tag_tombstone,
)
from askonce.stores.excerpts import Excerpt

Job: TypeAlias = Callable[[], object]

# The tags by which an end user, and a namespace or a decorator's scope, are erased.
_OWNER_TAGS = ("user:", "scope:")
_BATCH = 8
_REST_SECONDS = 0.15
_SHORT_QUEUE = 32
_QUEUE_BYTES = 64 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 4_000
_MOST_TEACHERS = 200_000
# After an erasure all events are read again, which gets this share of the time at most.
_SHARE_FOR_REBUILDING = 0.1


class _Source(NamedTuple):
    """The request that events are drawn from: when it began, and the tombstones that erase them."""

    position: Position
    tombstones: list[str]


class _PendingPick(NamedTuple):
    picked: Picked
    source: _Source


@dataclass(slots=True)
class PendingOutcome:
    """A new entry, queued for the learner. It must not refer to its request."""

    query: Query
    entry: Entry
    comparable: Callable[[Any], Comparable]
    decision: Decision | None
    closest: Entry | None  # the decision's candidate
    is_put: bool
    inline: InlineRunner | None = None  # its request's
    grounds: bytes | None = None  # in the query's scope, if that is not the entry's
    greetings: frozenset[int] = frozenset()

    def outcome(self) -> Outcome:
        comparable, curated = comparable_of(self.comparable, self.entry), bool(self.entry.faq_row)
        wait = self.inline.wait_for_turn if self.inline else None
        is_apart = self.grounds is not None
        grounds = decode_grounds(self.entry.grounds if self.grounds is None else self.grounds)
        return Outcome(
            self.query, self.entry.key, comparable, self.decision, curated, self.is_put, wait,
            grounds, self.greetings, is_apart,
        )  # fmt: skip

    def source(self, quoted: bool) -> _Source:
        """Evidence outlives its entry, unless the answer is `quoted` in it."""
        entry = self.entry
        names = entry.tombstones() if quoted else _owners(entry.realm or entry.scope, entry.tags)
        return _Source(Position(entry.epoch, entry.start_sequence), names)


def _owners(realm: bytes, tags: Iterable[str]) -> list[str]:
    return [scope_tombstone(realm), *(tag_tombstone(t) for t in tags if t.startswith(_OWNER_TAGS))]


class LearnerWorker:
    """Has the matcher learn from new entries, and feeds it every process's training events."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        reader: Reader,
        matcher: Matcher,
        encoder: ManagedEncoder | None,
        counters: Counters,
        quotes_answers: bool,
    ) -> None:
        """With no encoder, only corrections are learned. A user's judge `quotes_answers`."""
        self._store = store
        self._quotes_answers = quotes_answers
        self._follower = follower
        self._reader = reader
        self._matcher = matcher
        self._migration = Migration(store, follower)
        self._encoder = encoder
        self._counters = counters
        self._read = dict.fromkeys(Topic, 0)
        self._correcting = threading.Lock()
        self.when_learned: Callable[[list[Entry]], object] = lambda _: None
        self._must_forget = False
        self._owes_corrections = False
        self._teachers: set[int] = set()  # hashes of the owners' tombstones in the events read
        self._erased: set[int] = set()  # the same, of those recorded since we last looked
        self._next_rebuild = 0.0
        self.worker: Worker[PendingOutcome | _PendingPick | Job | None] = Worker(
            "learn", self._work, counters.failed,
            capacity=_QUEUE_BYTES, batch=_BATCH, every=0.2, rest=_REST_SECONDS, enough=_BATCH,
        )  # fmt: skip

    def teach(self, pending: PendingOutcome, size: int) -> None:
        if self._encoder and not self.worker.offer(pending, max(size, _LEAST_WEIGHT)):
            self._counters.add("skipped.learning")

    @property
    def is_idle(self) -> bool:
        """Whether the learner's queue is short enough to take a job besides."""
        return self._encoder is not None and self.worker.backlog < _SHORT_QUEUE

    def when_idle(self, job: Job) -> None:
        """Run a job that needs the judge on the learner's thread. A busy learner drops it."""
        if self.is_idle:
            self.worker.offer(job, _LEAST_WEIGHT)

    def teach_pick(self, picked: Picked, miss: LookupMiss) -> None:
        assert miss.location
        view, scope_keys, _ = miss.location
        source = _Source(view.position, _owners(scope_keys.realm, miss.request.tags))
        if not self.worker.offer(_PendingPick(picked, source), _LEAST_WEIGHT):
            self._counters.add("skipped.learning")

    def repeat_audit(self, miss: LookupMiss) -> None:
        """An answer that may not be kept is never judged, so another hit takes over its audit."""
        pool, held = miss.query and self._matcher.pool(miss.query), miss.decision
        if pool and held and held.cause is Cause.AUDIT and isinstance(held.notes, Withheld):
            pool.gates[held.notes.route].audit_again()

    def teach_welcome(self, query: Query) -> None:
        """Note that the query's prompt wants answers like those of an FAQ for any prompt."""

        def learn() -> None:
            made = self._excerpts(self._matcher.learn_welcome(query))
            excerpts.add(self._store, Topic.TRAINING_EVENTS, made)

        self.worker.offer(learn, _LEAST_WEIGHT, urgent=True)

    def review(self, queries: list[Query]) -> None:
        """Queue an FAQ's wordings to be learned from again, after what is queued now."""
        if self._encoder:
            self.worker.offer(lambda: self._review(queries), _LEAST_WEIGHT)

    def wake(self) -> None:
        self.worker.offer(None, urgent=True)

    def restarted(self, new_epoch: bool) -> None:
        self._must_forget |= new_epoch
        self._erased |= self._teachers.copy()  # we may have missed anybody's erasure
        self.wake()
        self.read_corrections(again=new_epoch)

    def changed(self, changes: Changes) -> None:
        tombstones = {change.name for _, change in changes.changes if isinstance(change, Tombstone)}
        if EVERYTHING in tombstones:
            self._must_forget = True
            self.wake()
        if self._encoder:
            self._erased.update(map(hash, filter(excerpts.names_an_owner, tombstones)))
        if CORRECTIONS_NOTICE in tombstones:
            self.read_corrections()

    def read_corrections(self, again: bool = False) -> None:
        """Read the new corrections in this thread, so that the very next hit heeds them."""
        topic = Topic.CORRECTIONS
        with self._correcting:
            if again:
                self._read[topic] = 0
            self._owes_corrections = True
            for page in excerpts.pages(self._store, topic, self._read[topic]):
                self._read[topic] = max(page)
                self._matcher.absorb_corrections([*page.values()])
            self._owes_corrections = False

    def _work(self, items: list[PendingOutcome | _PendingPick | Job | None]) -> None:
        if self._must_forget:
            self._must_forget = False
            self._matcher.forget()
            self._read[Topic.TRAINING_EVENTS], self._teachers = 0, set()
            self.read_corrections(again=True)
        elif self._owes_corrections:
            self.read_corrections()
        answered = [item for item in items if isinstance(item, PendingOutcome)]
        picks = [item for item in items if isinstance(item, _PendingPick)]
        if self._encoder_is_ready(wait=bool(answered or picks)):
            self._forget_the_erased()
            for events in self._unread_events():
                self._matcher.absorb(events)
            if answered or picks:
                self._learn(answered, picks)
                self._show_failed_audits(answered)
                self.when_learned([each.entry for each in answered if not each.is_put])
            for job in filter(callable, items):
                job()
            if self._migration.step(self._learn_again):
                self.wake()

    def _encoder_is_ready(self, wait: bool) -> bool:
        if (encoder := self._encoder) is None:
            return False
        while wait and not encoder.wait(0.2):
            if encoder.failed or self.worker.stopping:
                return False
        return encoder.ready

    def _learn(self, answered: list[PendingOutcome], picks: list[_PendingPick]) -> None:
        outcomes, matcher = [*map(self._outcome, answered)], self._matcher
        if outdated := [key_tombstone(key) for key in map(self._outdated_by, outcomes) if key]:
            self._follower.invalidate(outdated)
        made = self._excerpts(matcher.learn_reports())
        for picked, source in picks:
            made += self._excerpts(matcher.learn_pick(picked), source)
        for pending, outcome in zip(answered, outcomes, strict=True):
            # A load is worth some waiting, but no answer is to be dropped for a vector's sake.
            outcome.query.hurried |= self.worker.crowded if pending.is_put else not self.is_idle
            made += self._excerpts(matcher.learn(outcome), pending.source(self._quotes_answers))
        self._note_teachers(made)
        for event in made:  # its owner may have been erased while it was queued
            owners = [*filter(excerpts.names_an_owner, event.names)]
            if self._follower.invalidated(owners.copy, event.start_sequence):
                self._erased.update(map(hash, owners))
        excerpts.add(self._store, Topic.TRAINING_EVENTS, made)

    def _outcome(self, pending: PendingOutcome) -> Outcome:
        """A taken-out wording's answer is evidence of nothing, so it leaves its group for none."""
        if self._matcher.corrections.is_apart(pending.query.pool, pending.entry.wording):
            return Outcome(pending.query, pending.entry.key, (), None)
        return pending.outcome()

    def _review(self, queries: list[Query]) -> None:
        made = self._excerpts(self._matcher.review(queries))
        excerpts.add(self._store, Topic.TRAINING_EVENTS, made)

    def _excerpts(self, events: list[bytes], source: _Source | None = None) -> list[Excerpt]:
        """Encrypts events. Those with no source hold no question or answer, and stay."""
        if not events:
            return []
        view = self._follower.view or self._follower.current_view()
        position, names = source or (view.position, [])
        return [Excerpt(position, names, view.keys.encrypt(event)) for event in events]

    def _show_failed_audits(self, answered: list[PendingOutcome]) -> None:
        by_key = {pending.entry.key: pending for pending in answered}
        for outcome in self._matcher.failed_audits():
            pending = by_key.get(outcome.key)
            if not (pending and pending.closest and pending.decision):
                continue
            fresh, cached = pending.entry, pending.closest
            pair = Pair(
                fresh.question, cached.question, pending.decision.confidence, fresh.created,
                pending.query.kind, cached.key, cached.scope, pending.query.pool,
            )  # fmt: skip
            audit = FailedAudit.of(
                pair, comparable_of(pending.comparable, cached), outcome.comparable
            )
            self._counters.add(FAILED_AUDITS, 1, fresh.tags)
            began = Position(fresh.epoch, fresh.start_sequence)
            self._counters.show(audit, began, [*fresh.tombstones(), *cached.tombstones()])

    def _outdated_by(self, outcome: Outcome) -> bytes | None:
        """The key of the entry that would have served a fresh request, if the answers differ."""
        decision = outcome.decision
        if not (decision and decision.cause is Cause.FRESH and decision.candidate):
            return None
        if decision.candidate.question.wording == outcome.query.question.wording:
            return None  # the writer has replaced it
        same = self._matcher.agrees(
            outcome.query, decision.candidate.comparable(), outcome.comparable
        )
        return None if same else decision.candidate.key

    def _unread_events(self) -> Iterator[list[bytes]]:
        topic = Topic.TRAINING_EVENTS
        for page in excerpts.pages(self._store, topic, self._read[topic]):
            if self.worker.stopping:
                return
            keys = self._follower.current_view().keys
            living = excerpts.living(self._store, topic, page).values()
            self._read[topic] = max(page)
            self._note_teachers(living)
            self._migration.note(living)
            yield list(filter(None, (keys.decrypt(excerpt.data) for excerpt in living)))

    def _note_teachers(self, events: Iterable[Excerpt]) -> None:
        if len(self._teachers) < _MOST_TEACHERS:
            names = (name for event in events for name in event.names)
            self._teachers.update(map(hash, filter(excerpts.names_an_owner, names)))

    def _forget_the_erased(self) -> None:
        """If somebody who taught us has been erased, learn again from the events that are left."""
        if not self._erased or (began := time.monotonic()) < self._next_rebuild:
            return
        erased = self._erased.copy()
        self._erased -= erased
        if len(self._teachers) < _MOST_TEACHERS and erased.isdisjoint(self._teachers):
            return
        before = self._read[Topic.TRAINING_EVENTS], self._teachers
        self._read[Topic.TRAINING_EVENTS], self._teachers = 0, set()
        try:
            self._matcher.rebuild(chain.from_iterable(self._unread_events()))
        except Exception:
            self._read[Topic.TRAINING_EVENTS], self._teachers = before
            self._erased |= erased
            raise
        finally:
            self._next_rebuild = began + (time.monotonic() - began) / _SHARE_FOR_REBUILDING

    def _learn_again(self, entries: list[Entry], audits: list[tuple[bytes, Audit]]) -> None:
        answered = []
        for entry in () if self._quotes_answers else entries:  # a user's judge may charge for each
            query = Query(
                self._reader.question(entry.question), Kind.ANSWER, entry.scope, entry.pool
            )
            answered.append(PendingOutcome(query, entry, answer_text, None, None, is_put=False))
        self._learn(answered, [])
        self._review([each.query for each in answered if each.entry.faq_row])
        made = self._excerpts(self._matcher.learn_audits(audits))
        excerpts.add(self._store, Topic.TRAINING_EVENTS, made)
