"""Keeps the recent requests for the dashboard, and diagnoses their misses.

A request only joins a bounded queue. A background thread does the rest twice a second, so under
heavy traffic both the list and the diagnosis work from a sample.
"""

import logging
from collections import deque
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from askonce.diagnosis.advice import LostHits
from askonce.diagnosis.diagnoser import Diagnoser, Difference
from askonce.engine import Address, Engine, Miss, Note, Request
from askonce.errors import StoreError
from askonce.gateway.asgi import Send
from askonce.gateway.diagnosing import diagnose
from askonce.gateway.planning import BatchPlan, Bypass, Plan
from askonce.kinds import Cause, Tier
from askonce.result import Pair, Result
from askonce.runtime.worker import Worker
from askonce.stores.base import Position, Topic

logger = logging.getLogger("askonce.gateway")

_INTERVAL = 0.5
_LISTED_PER_INTERVAL = 25
_QUEUE_BYTES = 16 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 250
_LONGEST_TEXT = 1_000


class RequestRecord(Struct, omit_defaults=True):
    """A request as the store keeps it. One that may not be cached leaves no text."""

    at: float
    status: Annotated[int, Meta(description="0 if the client left first.")]
    model: str = ""
    tier: Tier | None = None  # of a hit, or in shadow mode of a would-be hit
    cause: Cause | None = None  # why it went upstream
    question: str = ""
    reason: str = ""
    entry: str | None = None
    pair: Pair | None = None
    differences: tuple[Difference, ...] = ()


@dataclass(slots=True)
class Exchange:
    """A request in progress. Its `send` notes the reply's status."""

    plan: Plan | BatchPlan | Bypass
    position: Position | None
    at: float
    _send: Send
    status: int = 0

    async def send(self, message: MutableMapping[str, Any]) -> None:
        self.status = message.get("status", self.status)
        await self._send(message)


class ActivityLog:
    """Add to it from the event loop."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._clock = engine.settings.clock
        self._diagnoser = Diagnoser()
        self._exchanges: deque[Exchange] = deque()
        self._queued_bytes = 0
        self._repeats: deque[tuple[Address, Result, float, Position | None]] = deque(
            maxlen=_LISTED_PER_INTERVAL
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

    def add_repeat(self, address: Address, hit: Result) -> None:
        """List a hit on a ready reply, which has no plan."""
        self._repeats.append((address, hit, self._clock(), self._engine.position()))

    def close(self) -> None:
        self._worker.offer(None)
        self._worker.drain(_INTERVAL)
        self._worker.stop()

    def _work(self, _: list[None]) -> None:
        listed: list[tuple[RequestRecord, Note]] = []
        lost: dict[tuple[Difference, ...], tuple[int, Note]] = {}
        for exchange in [self._exchanges.popleft() for _ in range(len(self._exchanges))]:
            if exchange.position is None:  # the store has never been reached
                continue
            plan, record = exchange.plan, _record(exchange)
            note = Note(b"", exchange.position)
            if isinstance(plan, Plan) and record.question:
                note = note._replace(request=plan.request, outcome=plan.outcome)
                if isinstance(miss := plan.outcome, Miss) and record.status == 200:
                    expires = miss.entry.expires if miss.entry else None
                    found = diagnose(self._diagnoser, plan, miss.cause, record.at, expires)
                    record.differences = found
                    lost[found] = lost.get(found, (0,))[0] + 1, note
            listed.append((record, note))
        for address, hit, at, position in [
            self._repeats.popleft() for _ in range(len(self._repeats))
        ]:
            if position:
                listed.append(
                    (
                        _hit_record(RequestRecord(at, 200), address[0], hit),
                        Note(b"", position, Request(*address), hit),
                    )
                )
        lost.pop((), None)
        listed.sort(key=lambda item: item[0].at)
        self._add(Topic.REQUESTS, listed[-_LISTED_PER_INTERVAL:])
        counted = [(LostHits(self._clock(), n, found), note) for found, (n, note) in lost.items()]
        self._add(
            Topic.DIAGNOSES, sorted(counted, key=lambda item: item[0].count)[-_LISTED_PER_INTERVAL:]
        )

    def _add(self, topic: Topic, records: Sequence[tuple[Struct, Note]]) -> None:
        if records:
            notes = [note._replace(data=msgspec.msgpack.encode(made)) for made, note in records]
            self._engine.add_notes(topic, notes)


def _record(exchange: Exchange) -> RequestRecord:
    plan = exchange.plan
    record = RequestRecord(exchange.at, exchange.status, plan.envelope.model)
    if not isinstance(plan, Plan):
        record.cause = plan.cause if isinstance(plan, Bypass) else None
        return record
    outcome, question = plan.outcome, plan.request.question if plan.request.store else ""
    if isinstance(outcome, Miss):
        record.cause = outcome.cause
        if outcome.would_hit:
            return _hit_record(record, question, outcome.would_hit)
        if question and not outcome.bypassed:
            record.question, record.reason = _ends(question), outcome.why[:_LONGEST_TEXT]
            record.entry = outcome.entry.key.hex() if outcome.entry else None
    elif outcome:
        return _hit_record(record, question, outcome)
    elif outcome is not None:
        record.cause = outcome.cause
    return record


def _hit_record(record: RequestRecord, question: str, hit: Result) -> RequestRecord:
    record.tier, record.entry = hit.tier, hit.entry_id
    if question:
        record.question, record.pair = _ends(question), hit.pair
    return record


def _ends(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} … {text[-half:]}"


def _log_failure(error: Exception) -> None:
    if not isinstance(error, StoreError):  # the cache reports those itself
        logger.warning("Recent requests could not be listed: %s", type(error).__name__)
