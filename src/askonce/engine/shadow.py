"""Shadow mode: a request is looked up as usual, but goes to the origin even if it hits.

The answer to a would-be hit is compared with the cached one, and is neither stored nor learned
from. So the cache evolves as it would live, and its counts predict a live run.
"""

import time
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from typing import TypeVar

from askonce.admission.policy import LONGEST_INEXACT_QUESTION, screen_reply
from askonce.engine.counters import Counters
from askonce.engine.excerpting import Excerpter
from askonce.engine.flights import Miss, SingleFlight
from askonce.engine.learning import LearnerWorker
from askonce.engine.request import Request, Usage
from askonce.engine.review import Review
from askonce.engine.search import LookupMiss
from askonce.kinds import Cause, Kind
from askonce.match.decision import Query
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import FailedAudit, Result
from askonce.runtime.steps import Spawn, Steps, Wait, blocking
from askonce.stats import SHADOW

Found = TypeVar("Found")


@dataclass(slots=True)
class ShadowMode:
    """Counts the lookups of shadow requests, and turns their hits into misses."""

    flights: SingleFlight
    learner: LearnerWorker
    reader: Reader
    matcher: Matcher
    excerpter: Excerpter
    review: Review
    counters: Counters
    verify: Callable[[LookupMiss], Steps[Result | LookupMiss]] | None

    def begin(self, request: Request, lookup: Steps[Found]) -> Steps[Found | Miss]:
        found = yield from lookup
        if self.verify and isinstance(found, Miss) and found._lookup.query:
            yield Spawn(self._verify_meanwhile(found, self.verify))
        return self.withhold(request, found)

    def withhold(self, request: Request, found: Found) -> Found | Miss:
        self.counters.add(SHADOW + "requests", 1, request.tags)
        if not isinstance(found, Result):
            return found
        self.counters.miss(Cause.SHADOW, request.tags)
        return _WithheldHit(self, request, found)

    def _verify_meanwhile(
        self, miss: Miss, verify: Callable[[LookupMiss], Steps[Result | LookupMiss]]
    ) -> Steps[None]:
        """Ask the verifier while the origin answers, so that no client waits for a forecast."""
        try:
            found = yield from verify(copy(miss._lookup))
            if isinstance(found, LookupMiss):  # a pick that is held back is judged as in a live run
                miss._lookup.decision, miss._lookup.closest = found.decision, found.closest
                return
            withheld = _WithheldHit(self, miss.request, self.review.offer(miss.request, found))
            yield Wait(miss._changed, lambda: miss._ended)
            if answer := miss._answer:
                withheld._began = time.perf_counter() - answer.seconds
                yield from withheld.settle(answer.value, keep=answer.keep, usage=answer.usage)
        except Exception as error:
            self.counters.failed(error)


class _WithheldHit(Miss):
    """The call to the origin for a request that would have hit."""

    def __init__(self, shadow: ShadowMode, request: Request, hit: Result) -> None:
        why = "It would have hit, but this is shadow mode."
        super().__init__(shadow.flights, LookupMiss(request, Cause.SHADOW, why))
        self.would_hit, self.bypassed = hit, False
        self._shadow = shadow
        self._began = time.perf_counter()
        self._view = shadow.flights.follower.view
        shadow.counters.add(SHADOW + "hits", 1, request.tags)
        if hit.entry_id and request.kind is Kind.ANSWER:
            shadow.counters.add_traffic(bytes.fromhex(hit.entry_id), 1)

    def settle(
        self,
        value: object,
        *,
        keep: bool = True,
        tags: Iterable[str] = (),
        usage: Usage | None = None,
        exact_only: bool = False,
    ) -> Steps[Result]:
        seconds = time.perf_counter() - (self._began or 0.0)
        self._shadow.counters.add_saving(
            seconds, usage or Usage(), self.request.tags, prefix=SHADOW
        )
        if keep and self.request.store and self.request.kind is not Kind.EMBEDDING:
            yield from blocking(self._queue_comparison, value)
        return self._lookup.result(value)

    def _queue_comparison(self, value: object) -> None:
        hit, request, view, shadow = self.would_hit, self.request, self._view, self._shadow
        # A disagreement is shown to operators, so the answer must be fit to keep.
        if not (hit and view and shadow.learner.is_idle) or screen_reply(request, value):
            return
        cached, fresh, pair = request.comparable(hit.value), request.comparable(value), hit.pair
        keys = view.keys.of_scope(request.scope, request.version, request.pool)
        question = shadow.reader.question(request.question[:LONGEST_INEXACT_QUESTION])
        query = Query(question, request.kind, keys.scope, keys.pool)
        tombstones = shadow.excerpter.tombstones(request, self, view.keys)

        def compare() -> None:
            if (agree := shadow.matcher.agrees(query, cached, fresh)) is None:
                return
            kind = "inexact" if pair else "exact"
            shadow.counters.add(f"{SHADOW}{kind}.compared")
            shadow.counters.add(f"{SHADOW}{kind}.differed", not agree)
            if pair and not agree:
                audit = FailedAudit.of(pair, cached, fresh, shadow=True)
                shadow.counters.show(audit, view.position, tombstones)

        shadow.learner.when_idle(compare)
