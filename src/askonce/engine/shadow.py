"""Shadow mode: a request is looked up as usual, but goes to the origin even if it hits.

The answer to a would-be hit is compared with the cached one, and is neither stored nor learned
from. So the cache evolves as it would live, and its counts predict a live run.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from askonce.admission.policy import LONGEST_INEXACT_QUESTION, screen_reply
from askonce.engine.counters import Counters
from askonce.engine.excerpting import Excerpter
from askonce.engine.flights import Miss, SingleFlight
from askonce.engine.learning import LearnerWorker
from askonce.engine.request import Request, Usage
from askonce.engine.search import LookupMiss
from askonce.kinds import Cause, Kind
from askonce.match.decision import Query
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import FailedAudit, Result
from askonce.runtime.steps import Steps, blocking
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
    counters: Counters

    def begin(self, request: Request, lookup: Steps[Found]) -> Steps[Found | Miss]:
        return self.withhold(request, (yield from lookup))

    def withhold(self, request: Request, found: Found) -> Found | Miss:
        self.counters.add(SHADOW + "requests", 1, request.tags)
        if not isinstance(found, Result):
            return found
        self.counters.add(SHADOW + "hits", 1, request.tags)
        self.counters.miss(Cause.SHADOW, request.tags)
        if found.entry_id and request.kind is Kind.ANSWER:
            self.counters.add_traffic(bytes.fromhex(found.entry_id), 1)
        return _WithheldHit(self, request, found)


class _WithheldHit(Miss):
    """The call to the origin for a request that would have hit."""

    def __init__(self, shadow: ShadowMode, request: Request, hit: Result) -> None:
        why = "It would have hit, but this is shadow mode."
        super().__init__(shadow.flights, LookupMiss(request, Cause.SHADOW, why))
        self.would_hit, self.bypassed = hit, False
        self._shadow = shadow
        self._began = time.perf_counter()
        self._view = shadow.flights.follower.view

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
