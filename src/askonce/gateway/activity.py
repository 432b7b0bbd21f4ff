"""Keeps the recent requests for the dashboard, and diagnoses their misses.

A request only joins a bounded queue. A background thread does the rest twice a second, so under
heavy traffic both the list and the diagnosis work from a sample.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from askonce.diagnosis.advice import LostHits
from askonce.diagnosis.diagnoser import Diagnoser, Difference
from askonce.engine import Engine, Miss, Note, Request, answer_text
from askonce.errors import StoreError
from askonce.gateway.asgi import Send
from askonce.gateway.diagnosing import answers_agree, diagnose, route_name
from askonce.gateway.observing import outcome_of
from askonce.gateway.planning import BatchPlan, Bypass, Plan
from askonce.kinds import Cause, Tier
from askonce.result import Pair, Result
from askonce.runtime.worker import Worker
from askonce.stores.base import Position, Topic
from askonce.values import abridged, decode

logger = logging.getLogger("askonce.gateway")

T = TypeVar("T")

_INTERVAL = 0.5
_STORED_PER_INTERVAL = 25
_QUEUE_BYTES = 16 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 250
_LONGEST_TEXT = 1_000
_LONGEST_ANSWER = 240
_EXAMINED_IN_A_ROW = 16


class RequestRecord(Struct, omit_defaults=True):
    """A request as the store keeps it. One that may not be cached leaves no text."""

    at: float
    status: int  # 0 if the client left first
    model: str = ""
    tier: Tier | None = None  # of a hit, or in shadow mode of a would-be hit
    cause: Cause | None = None  # of a miss
    question: str = ""
    reason: str = ""
    entry: str | None = None
    pair: Pair | None = None
    differences: tuple[Difference, ...] = ()
    answer: str = ""  # as it was served, whatever became of its entry


@dataclass(slots=True)
class Exchange:
    """A request in progress. Its `send` notes how the reply starts."""

    plan: Plan | BatchPlan | Bypass
    position: Position | None  # None if the store has never been reached
    at: float
    _send: Send
    status: int = 0
    head: MutableMapping[str, Any] | None = None

    async def send(self, message: MutableMapping[str, Any]) -> None:
        if self.head is None:
            self.head, self.status = message, message["status"]
        await self._send(message)


class _Listed(NamedTuple):
    record: RequestRecord
    note: Note  # still without its data
    route: str = ""


class ActivityLog:
    """Takes finished requests from the event loop, and stores their records in the background."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._clock = engine.settings.clock
        self._diagnoser = Diagnoser(answers_agree(engine))
        self._exchanges: deque[Exchange] = deque()
        self._queued_bytes = 0
        self._lookups: deque[tuple[Request, Result | Miss, float, Position | None]] = deque(
            maxlen=_STORED_PER_INTERVAL
        )
        self._worker: Worker[None] = Worker("activity", self._work, _log_failure, every=_INTERVAL)
        self._worker.start()

    def begin(self, plan: Plan | BatchPlan | Bypass, send: Send) -> Exchange:
        return Exchange(plan, self._engine.position(), self._clock(), send)

    def end(self, exchange: Exchange) -> None:
        if not self._exchanges:
            self._queued_bytes = 0
        if self._queued_bytes < _QUEUE_BYTES:
            self._queued_bytes += max(len(exchange.plan.envelope.incoming.body), _LEAST_WEIGHT)
            self._exchanges.append(exchange)

    def add_repeat(self, request: Request, hit: Result) -> None:
        """List a hit on a ready reply, which has no plan."""
        self.add_lookup(request, hit, self._engine.position())

    def add_lookup(self, request: Request, found: Result | Miss, position: Position | None) -> None:
        """List a lookup of the HTTP API. `position` is the store's as of its start."""
        self._lookups.append((request, found, self._clock(), position))

    def close(self) -> None:
        self._worker.offer(None)
        self._worker.drain(_INTERVAL)
        self._worker.stop()

    def _work(self, _: list[None]) -> None:
        listed = []
        for number, exchange in enumerate(_take_all(self._exchanges), 1):
            if exchange.position:
                listed.append(self._examine(exchange, exchange.position))
            if number % _EXAMINED_IN_A_ROW == 0:
                time.sleep(0.001)  # lets the event loop have the interpreter
        for request, found, at, position in _take_all(self._lookups):
            if position:
                cause = found.cause if isinstance(found, Miss) else None
                record = _with_outcome(RequestRecord(at, 200, cause=cause), request, found)
                listed.append(_noted(record, position, request, found))
        listed.sort(key=lambda item: item.record.at)
        newest = listed[-_STORED_PER_INTERVAL:]
        self._store(Topic.REQUESTS, [(_with_answer(r, note), note) for r, note, _ in newest])

        lost = Counter((r.differences, route) for r, _, route in listed if r.differences)
        latest = {(record.differences, route): note for record, note, route in listed}
        commonest, now = lost.most_common(_STORED_PER_INTERVAL), self._clock()
        self._store(Topic.DIAGNOSES, [(LostHits(now, n, *by), latest[by]) for by, n in commonest])

    def _examine(self, exchange: Exchange, position: Position) -> _Listed:
        plan, record = exchange.plan, _record(exchange)
        if not isinstance(plan, Plan):
            return _noted(record, position, Request("", tags=plan.envelope.owner_tags), None)
        if isinstance(miss := plan.outcome, Miss) and record.question and record.status == 200:
            entry = miss.entry.expires if miss.entry else None, record.entry
            record.differences = diagnose(self._diagnoser, plan, miss.cause, record.at, *entry)
        listed = _noted(record, position, plan.request, plan.outcome)
        return listed._replace(route=route_name(plan.envelope.route.settings))

    def _store(self, topic: Topic, records: Sequence[tuple[Struct, Note]]) -> None:
        if records:
            notes = [note._replace(data=msgspec.msgpack.encode(made)) for made, note in records]
            self._engine.add_notes(topic, notes)


def _noted(
    record: RequestRecord, position: Position, request: Request, outcome: Result | Miss | None
) -> _Listed:
    # Even a hash of a private question would let a guess at it be confirmed.
    quoted = (request, outcome) if record.question else (Request("", tags=request.tags), None)
    return _Listed(record, Note(b"", position, *quoted))


def _take_all(queue: deque[T]) -> list[T]:
    return [queue.popleft() for _ in range(len(queue))]


def _record(exchange: Exchange) -> RequestRecord:
    plan, told = exchange.plan, outcome_of(exchange.head) if exchange.head else {}
    record = RequestRecord(exchange.at, exchange.status, plan.envelope.model)
    if told.get("hit"):
        record.tier = Tier(told["tier"])
    else:
        record.cause = Cause(told["cause"]) if told.get("cause") in tuple(Cause) else None
    return _with_outcome(record, plan.request, plan.outcome) if isinstance(plan, Plan) else record


def _with_outcome(
    record: RequestRecord, request: Request, outcome: Result | Miss | None
) -> RequestRecord:
    question = request.question if request.store else ""
    if isinstance(outcome, Result):
        return _with_hit(record, question, outcome) if outcome.hit else record
    if outcome and outcome.would_hit:
        return _with_hit(record, question, outcome.would_hit)
    if outcome and question and not outcome.bypassed:
        record.question = abridged(question, _LONGEST_TEXT)
        record.reason = outcome.why[:_LONGEST_TEXT]
        record.entry = outcome.entry.key.hex() if outcome.entry else None
    return record


def _with_hit(record: RequestRecord, question: str, hit: Result) -> RequestRecord:
    record.tier, record.entry = hit.tier, hit.entry_id
    if question:
        record.question, record.pair = abridged(question, _LONGEST_TEXT), hit.pair
        if hit.pair:  # which shows the matched question itself
            record.reason = hit.reason.removeprefix(f'Matches "{hit.matched_question}". ')
    return record


def _with_answer(record: RequestRecord, note: Note) -> RequestRecord:
    """Add the answer that was served, or would have been. One that was not stored is left out."""
    outcome = note.outcome
    hit = outcome.would_hit if isinstance(outcome, Miss) else outcome
    if hit:
        record.answer = abridged(answer_text(hit.value), _LONGEST_ANSWER)
    elif isinstance(outcome, Miss) and outcome.entry:
        record.answer = abridged(answer_text(decode(outcome.entry.value)), _LONGEST_ANSWER)
    return record


def _log_failure(error: Exception) -> None:
    if not isinstance(error, StoreError):  # the cache reports those itself
        logger.warning("Recent requests could not be listed: %s", type(error).__name__)
