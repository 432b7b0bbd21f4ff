"""Runs the learner off the request path, and shares what it learns through the store's journal."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from askonce.encoders.managed import ManagedEncoder
from askonce.engine.coherence import CORRECTIONS_NOTICE, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.search import comparable_of
from askonce.kinds import Cause
from askonce.match.decision import Comparable, Decision, Outcome, Query
from askonce.match.learner.picks import Picked
from askonce.match.matcher import Matcher
from askonce.result import FailedAudit, Pair
from askonce.runtime.worker import Worker
from askonce.stores.base import (
    EVERYTHING,
    Changes,
    Entry,
    Journal,
    Position,
    Tombstone,
    Topic,
    key_tombstone,
)

Job: TypeAlias = Callable[[], object]

_PAGE = 500
_BATCH = 8
_REST_SECONDS = 0.15
_SHORT_QUEUE = 32
_QUEUE_BYTES = 64 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 4_000


@dataclass(slots=True)
class PendingOutcome:
    """A new entry, queued for the learner. It must not refer to its request."""

    query: Query
    entry: Entry
    comparable: Callable[[Any], Comparable]
    decision: Decision | None
    closest: Entry | None  # the decision's candidate
    is_put: bool

    def size(self) -> int:
        return sum(entry.size() for entry in (self.entry, self.closest) if entry)

    def outcome(self) -> Outcome:
        comparable, curated = comparable_of(self.comparable, self.entry), bool(self.entry.faq_row)
        return Outcome(self.query, self.entry.key, comparable, self.decision, curated, self.is_put)


class LearnerWorker:
    """Has the matcher learn from new entries, and feeds it every process's training events."""

    def __init__(
        self,
        journal: Journal,
        follower: LogFollower,
        matcher: Matcher,
        encoder: ManagedEncoder | None,
        counters: Counters,
    ) -> None:
        """With no encoder, only corrections are learned."""
        self._journal = journal
        self._follower = follower
        self._matcher = matcher
        self._encoder = encoder
        self._counters = counters
        self._read = dict.fromkeys(Topic, 0)
        self._correcting = threading.Lock()
        self._must_forget = False
        self._owes_corrections = False
        self.worker: Worker[PendingOutcome | Picked | Job | None] = Worker(
            "learn", self._work, counters.failed,
            capacity=_QUEUE_BYTES, batch=_BATCH, every=0.2, rest=_REST_SECONDS, enough=_BATCH,
        )  # fmt: skip

    def teach(self, pending: PendingOutcome) -> None:
        if self._encoder and not self.worker.offer(pending, max(pending.size(), _LEAST_WEIGHT)):
            self._counters.add("skipped.learning")

    @property
    def is_idle(self) -> bool:
        """Whether the learner's queue is short enough to take a job besides."""
        return self._encoder is not None and self.worker.backlog < _SHORT_QUEUE

    def when_idle(self, job: Job) -> None:
        """Run a job that needs the judge on the learner's thread. A busy learner drops it."""
        if self.is_idle:
            self.worker.offer(job, _LEAST_WEIGHT)

    def teach_pick(self, picked: Picked) -> None:
        if not self.worker.offer(picked, _LEAST_WEIGHT):
            self._counters.add("skipped.learning")

    def review(self, queries: list[Query]) -> None:
        """Queue an FAQ's wordings to be learned from again, after what is queued now."""
        if self._encoder:
            self.worker.offer(lambda: self._share(self._matcher.review(queries)), _LEAST_WEIGHT)

    def wake(self) -> None:
        self.worker.offer(None, urgent=True)

    def restarted(self, new_epoch: bool) -> None:
        self._must_forget |= new_epoch
        self.wake()
        self.read_corrections(again=new_epoch)

    def changed(self, changes: Changes) -> None:
        tombstones = {change.name for _, change in changes.changes if isinstance(change, Tombstone)}
        if EVERYTHING in tombstones:
            self._must_forget = True
            self.wake()
        if CORRECTIONS_NOTICE in tombstones:
            self.read_corrections()

    def read_corrections(self, again: bool = False) -> None:
        """Read the new corrections in this thread, so that the very next hit heeds them."""
        with self._correcting:
            if again:
                self._read[Topic.CORRECTIONS] = 0
            self._owes_corrections = True
            for records in self._unread(Topic.CORRECTIONS):
                self._matcher.absorb_corrections(records)
            self._owes_corrections = False

    def _work(self, items: list[PendingOutcome | Picked | Job | None]) -> None:
        if self._must_forget:
            self._must_forget = False
            self._matcher.forget()
            self._read[Topic.TRAINING_EVENTS] = 0
            self.read_corrections(again=True)
        elif self._owes_corrections:
            self.read_corrections()
        answered = [item for item in items if isinstance(item, PendingOutcome)]
        picks = [item for item in items if isinstance(item, Picked)]
        if self._encoder_is_ready(wait=bool(answered or picks)):
            self._read_events()
            if answered or picks:
                self._learn([pending.outcome() for pending in answered], picks)
                self._show_failed_audits(answered)
            for job in filter(callable, items):
                job()

    def _encoder_is_ready(self, wait: bool) -> bool:
        if (encoder := self._encoder) is None:
            return False
        while wait and not encoder.wait(0.2):
            if encoder.failed or self.worker.stopping:
                return False
        return encoder.ready

    def _learn(self, outcomes: list[Outcome], picks: list[Picked]) -> None:
        if outdated := [key_tombstone(key) for key in map(self._outdated_by, outcomes) if key]:
            self._follower.invalidate(outdated)
        self._share(self._matcher.learn(outcomes, picks))

    def _share(self, events: list[bytes]) -> None:
        if events:
            encrypt = self._follower.current_view().keys.encrypt
            self._journal.append(Topic.TRAINING_EVENTS, list(map(encrypt, events)))
            self._read_events()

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

    def _read_events(self) -> None:
        for events in self._unread(Topic.TRAINING_EVENTS):
            decrypt = self._follower.current_view().keys.decrypt
            self._matcher.absorb(list(filter(None, map(decrypt, events))))

    def _unread(self, topic: Topic) -> Iterator[list[bytes]]:
        while not self.worker.stopping and (
            page := self._journal.read(topic, self._read[topic], _PAGE)
        ):
            self._read[topic] = page[-1][0]
            yield [record for _, record in page]
            if len(page) < _PAGE:
                return
