"""The way of a request from lookup to origin and back, as steps for `run` or `arun`."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from askonce import values
from askonce.engine import lineage
from askonce.engine.flights import Flight, Landing, Live
from askonce.engine.keeper import Answer
from askonce.engine.leases import LONGEST_WAIT
from askonce.engine.lookup import Gap, Lookup
from askonce.engine.miss import Desk, Miss, Ride
from askonce.engine.request import Request
from askonce.engine.spans import Found, spanned
from askonce.engine.tier import MemoryTier
from askonce.errors import StoreError, UnsupportedValueError
from askonce.kinds import Cause, Kind, Tier
from askonce.match.matcher import Matcher
from askonce.result import Result
from askonce.runtime.steps import (
    BlocksThread,
    Origin,
    Shielded,
    Sleep,
    Spawn,
    Steps,
    Wait,
    blocking,
)
from askonce.runtime.worker import Worker
from askonce.telemetry.tracing import active_tracer

logger = logging.getLogger("askonce")

# Asks the origin and settles the miss.
Fulfil: TypeAlias = Callable[[Miss], Steps[Any]]

_LEASE_POLL_SECONDS = 0.02


def computing(function: Callable[[], object]) -> Fulfil:
    return partial(_compute, function)


def _compute(function: Callable[[], object], miss: Miss) -> Steps[Result]:
    with miss.lineage.collecting():
        value = yield Origin(function)
    return (yield from miss.settle(value))


class Flow:
    def __init__(
        self,
        tier: MemoryTier,
        lookup: Lookup,
        matcher: Matcher,
        desk: Desk,
        queues: Sequence[Worker[Any]],
        refresh_ahead: bool,
    ) -> None:
        self._tier = tier
        self._lookup = lookup
        self._matcher = matcher
        self._desk = desk
        self._counters = desk.counters
        self._queues = queues
        self._refresh_ahead = refresh_ahead

    def peek(self, request: Request) -> Result | None:
        """A hit from process memory. It never waits, so an event loop may call it."""
        try:
            return self._tier.peek(request, self._matcher.generation)
        except UnsupportedValueError:
            return None

    def get(self, request: Request) -> Steps[Result]:
        return self._traced(request.kind, self._get(request))

    def _traced(self, kind: Kind, lookup: Steps[Found]) -> Steps[Found]:
        tracer = active_tracer()
        if tracer is None:
            return lookup
        self._tier.forgo_quick()
        return spanned(tracer, kind, lookup)

    def _get(self, request: Request) -> Steps[Result]:
        found = self.peek(request) or (yield from blocking(self._lookup.search, request, False))
        if isinstance(found, Result):
            return found
        self._counters.miss(found.cause)
        lineage.pass_on(storable=found.admission is not None)
        return found.result()

    def get_or_compute(self, request: Request, fulfil: Fulfil) -> Steps[Result]:
        found = yield from self.begin(request, refresh=fulfil)
        if isinstance(found, Miss):
            return (yield from self.lead(found, fulfil))
        assert isinstance(found, Result)  # only callers with a `live` get rides
        return found

    def lead(self, miss: Miss, fulfil: Fulfil) -> Steps[Result]:
        """Fulfil the miss, even if this caller is cancelled while others wait for it."""
        steps = _fulfilled(miss, fulfil)
        if miss.flight is None:
            return (yield from steps)
        result: Result = yield Shielded(steps, miss.flight.when_deserted, miss.abandon)
        return result

    def begin(
        self,
        request: Request,
        *,
        live: Live | None = None,
        share: bool = True,
        lease: bool = True,
        refresh: Fulfil | None = None,
    ) -> Steps[Result | Miss | Ride]:
        """A hit, or a miss that the caller must end.

        While an identical request is at the origin, this waits for its answer, or returns a `Ride`
        if both callers gave a `live`. With `share=False`, nobody waits for anybody, and with
        `lease=False`, nobody in another process does. `refresh` is run in the background when a
        hot entry nears its end.
        """
        return self._traced(request.kind, self._begin(request, live, share, lease, refresh))

    def _begin(
        self, request: Request, live: Live | None, share: bool, lease: bool, refresh: Fulfil | None
    ) -> Steps[Result | Miss | Ride]:
        if hit := self.peek(request):
            if refresh and self._refresh_ahead and request.store and request.kind is not Kind.TOOL:
                yield from self._refresh_if_due(request, refresh)
            return hit
        while True:
            found = yield from blocking(self._lookup.search, request, True)
            if isinstance(found, Result):
                return found
            if not (share and found.admission and request.store):
                return self._opened(Miss(self._desk, found, None))
            flight, leads = self._desk.flights.join(found, live, (yield BlocksThread()))
            if leads:
                return (yield from self._take_off(Miss(self._desk, found, flight), lease))
            outcome = yield from self._follow(found, flight, live is not None)
            if not isinstance(outcome, Landing):
                return outcome
            share = not outcome.private  # or the followers would take turns at the origin

    def begin_many(self, requests: Sequence[Request]) -> Steps[list[Result | Miss | None]]:
        """For distinct requests that go to the origin as one batch.

        None stands for a request that another caller is computing: `begin` it once the misses
        have been settled. Other processes are not waited for.
        """
        lookup = self._begin_many(requests)
        return self._traced(requests[0].kind, lookup) if requests else lookup

    def _begin_many(self, requests: Sequence[Request]) -> Steps[list[Result | Miss | None]]:
        outcomes: list[Result | Miss | None] = [self.peek(request) for request in requests]
        lacking = [place for place, outcome in enumerate(outcomes) if outcome is None]
        if not lacking:
            return outcomes
        searched = yield from blocking(
            self._lookup.search_many, [requests[i] for i in lacking], True
        )
        blocks_thread = yield BlocksThread()
        for place, found in zip(lacking, searched, strict=True):
            if isinstance(found, Result):
                outcomes[place] = found
            elif not (found.admission and found.request.store):
                outcomes[place] = self._opened(Miss(self._desk, found, None))
            else:
                flight, leads = self._desk.flights.join(found, None, blocks_thread)
                if leads:
                    miss = Miss(self._desk, found, flight)
                    outcomes[place] = yield from self._take_off(miss, lease=False)
                else:
                    flight.leave()
        return outcomes

    def count_bypass(self) -> None:
        """For a request that its protocol keeps away from the cache."""
        self._counters.miss(Cause.BYPASSED)

    def put(self, request: Request, value: object) -> Steps[Result]:
        """The result is a miss whose `entry_id` is set if the value was cached."""
        keeper = self._desk.keeper
        data = values.encode(value)
        if len(data) > keeper.largest_value:
            raise UnsupportedValueError(f"the value is over {keeper.largest_value} bytes")
        self._desk.flights.supersede(request.address)
        gap = yield from blocking(self._make_room, replace(request, fresh=True))
        miss = Miss(self._desk, gap, None)
        return (yield from miss.take(Answer(value, data, miss.lineage, curated=True)))

    def _make_room(self, request: Request) -> Gap:
        for queue in self._queues if request.teach else self._queues[:1]:
            if queue.crowded:
                queue.wait_for_room()
        gap = self._lookup.search(request, False)
        assert isinstance(gap, Gap)  # a fresh request never hits
        return gap

    def _opened(self, miss: Miss) -> Miss:
        self._counters.miss(miss.cause)
        miss.open()
        return miss

    def _take_off(self, miss: Miss, lease: bool) -> Steps[Result | Miss]:
        try:
            # The previous flight may have landed between our search and our joining.
            hit = self.peek(miss.request)
            if not hit and lease and self._desk.leases and not miss.request.fresh:
                hit = yield from self._await_lease(miss)
        except BaseException:
            miss.abandon()
            raise
        if hit:
            miss.abandon()
        return hit or self._opened(miss)

    def _await_lease(self, miss: Miss) -> Steps[Result | None]:
        deadline = time.monotonic() + LONGEST_WAIT
        while miss.gap.site and time.monotonic() < deadline:
            hit = yield from blocking(self._lease_or_hit, miss)
            if hit or miss.leased or miss.gap.site is None:
                return hit
            yield Sleep(_LEASE_POLL_SECONDS)
        return None

    def _lease_or_hit(self, miss: Miss) -> Result | None:
        # Read after taking, since a holder frees its lease only after writing.
        miss.take_lease()
        return self._lookup.again(miss.gap)

    def _follow(self, gap: Gap, flight: Flight, can_ride: bool) -> Steps[Result | Ride | Landing]:
        """A landing is returned if it brought nothing for us."""
        try:
            if can_ride and flight.live is not None and (yield Wait(flight.opened)):
                flight.riders += 1
                self._collapsed(Landing())
                lineage.pass_on(storable=False)
                return Ride(flight.live)
            landing: Landing = yield Wait(flight.landed)
        except BaseException:
            flight.given_up = True
            raise
        finally:
            flight.leave()
        if landing.error:
            self._counters.miss(gap.cause)
            raise landing.error
        if landing.answer is None:
            return landing
        if gap.site is None:  # the answer may predate an invalidation that we could not see
            lineage.pass_on(storable=False)
        self._collapsed(landing)
        return _shared(gap.request, landing.answer, landing)

    def _collapsed(self, landing: Landing) -> None:
        self._counters.hit(Tier.EXACT, landing.entry)
        self._counters.add("collapsed")

    def _refresh_if_due(self, request: Request, fulfil: Fulfil) -> Steps[None]:
        if entry := self._tier.claim_refresh(request.address):
            again = replace(request, fresh=True, tags=(*request.tags, *entry.tags))
            yield Spawn(self._refresh(again, entry.created, fulfil))

    def _refresh(self, request: Request, created: float, fulfil: Fulfil) -> Steps[None]:
        lineage.current.set(None)
        try:
            gap = yield from blocking(self._lookup.search, request, False)
            if isinstance(gap, Gap) and gap.admission and gap.site:
                flight, _ = self._desk.flights.join(gap, None, False)
                gap.request = replace(request, fresh=False)  # so it yields to any newer write
                with Miss(self._desk, gap, flight) as miss:
                    if (yield from blocking(self._may_refresh, miss, created)):
                        miss.open()
                        yield from fulfil(miss)
                        self._counters.add("refreshed")
        except Exception as error:
            self._counters.add("errors.refresh")
            logger.warning("A hot entry could not be refreshed: %s", type(error).__name__)

    def _may_refresh(self, miss: Miss, created: float) -> bool:
        """Not if another process is doing it, or has done it."""
        miss.take_lease()
        if self._desk.leases and not miss.leased:
            return False
        try:
            return self._lookup.created(miss.gap) in (created, None)
        except StoreError:
            return False


def _fulfilled(miss: Miss, fulfil: Fulfil) -> Steps[Result]:
    with miss:
        result: Result = yield from fulfil(miss)
        return result


def _shared(request: Request, answer: Answer, landing: Landing) -> Result:
    terms, entry = answer.lineage, landing.entry
    lineage.pass_on(terms.tags, terms.expires, terms.storable)
    return Result(
        True,
        answer.value if answer.data is None else values.decode(answer.data),
        Tier.EXACT,
        "The same question was being answered for another caller.",
        matched_question=request.question,
        confidence=1.0,
        entry_id=entry.key.hex() if entry else None,
        created_at=entry.created if entry else None,
        expires_at=entry.expires if entry else None,
        tags=entry.tags if entry else (),
    )
