"""The calls that a cache takes. `assembly.py` builds the parts behind them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from askonce import values
from askonce.admission.policy import Admission, Refusal
from askonce.engine import importing
from askonce.engine.assembly import Assembly
from askonce.engine.batching import Batcher, FulfilMany
from askonce.engine.excerpting import Note
from askonce.engine.flights import Fulfil, Miss
from askonce.engine.invalidation import key_of
from askonce.engine.keys import renamed
from askonce.engine.request import Lineage, Request, Token, pass_on
from askonce.engine.spans import Found, spanned
from askonce.engine.writing import Answer
from askonce.errors import StoreError, UnsupportedValueError
from askonce.kinds import Cause, Kind
from askonce.result import Pair, Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.steps import Shielded, Spawn, Steps, blocking
from askonce.runtime.tracing import active_tracer
from askonce.runtime.worker import Worker
from askonce.stats import SHADOW, Stats
from askonce.stores import excerpts
from askonce.stores.base import EVERYTHING, RECORD, Daily, Entry, Position, Topic


class Engine(Assembly):
    """The cache behind the library, the gateway and the commands.

    The calls that return `Steps` are run with `run` or `arun`, and turn any failure of the cache
    into a miss. `peek` never waits. The others may block, and raise `StoreError`.
    """

    # Requests

    def get(self, request: Request) -> Steps[Result]:
        """Look a request up, for a caller who will not ask the origin."""
        return self._traced(request, self._get(request))

    def begin(
        self,
        request: Request,
        *,
        refresh: Fulfil | None = None,
        stream: Broadcast | None = None,
        share: bool = True,
        lease: bool = True,
    ) -> Steps[Result | Miss | Subscription]:
        """Look a request up, and return a hit, or a `Miss` that the caller must end.

        While an identical request is at the origin, this waits for its answer. If both callers gave
        a `stream` to publish their own call on, it subscribes to the other's instead. With
        `share=False`, nobody waits for anybody, and with `lease=False`, nobody in another process
        does. `refresh` is run in the background when a hot entry nears its end.
        """
        if request.shadow:
            lookup = self._begin(request, None, None, share, lease=False)
            return self._traced(request, self._shadow.begin(request, lookup))
        return self._traced(request, self._begin(request, refresh, stream, share, lease))

    def fetch(
        self, request: Request, fulfil: Fulfil, *, refresh: Fulfil | None = None, share: bool = True
    ) -> Steps[Result]:
        """Serve a request, from the origin on a miss. If that fails, see `Fallback`."""
        return self.fallback.guard(request, self._fetch(request, fulfil, refresh, share))

    def _fetch(
        self, request: Request, fulfil: Fulfil, refresh: Fulfil | None, share: bool
    ) -> Steps[Result]:
        found = yield from self.begin(request, refresh=refresh, share=share)
        if isinstance(found, Result):
            return found
        assert isinstance(found, Miss)  # we gave no stream
        steps = _fulfilled(found, fulfil)
        if not share or found.bypassed:
            return (yield from steps)
        # Others may be waiting for the answer even if this caller is cancelled.
        result: Result = yield Shielded(steps, found.when_deserted, found.abandon)
        return result

    def fetch_many(self, requests: Sequence[Request], fulfil: FulfilMany) -> Steps[list[Result]]:
        """Serve distinct requests, sending their misses to the origin as one batch."""
        batcher = Batcher(self._lookup, self._flights, self._shadow, self.begin, self._traced)
        return batcher.fetch_many(requests, fulfil)

    def put(self, request: Request, value: object) -> Steps[Result]:
        """Store a given value. The result is a miss, whose `entry_id` is set if it was stored."""
        data = values.encode(value)
        if len(data) > self._writer.largest_value:
            raise UnsupportedValueError(f"the value is over {self._writer.largest_value} bytes")
        queues: list[Worker[Any]] = [self._writer.worker, self._learner.worker]
        for queue in queues if request.teach else queues[:1]:
            if queue.crowded:
                yield from blocking(queue.wait_for_room)
        return (yield from self._flights.put(request, Answer(value, data, Lineage(), is_put=True)))

    def admit(self, request: Request) -> Admission | Refusal:
        """Say whether, and on what terms, a request would be cached."""
        return self._lookup.admit(request)

    def count_bypass(
        self, cause: Cause = Cause.BYPASSED, shadow: bool = False, tags: Sequence[str] = ()
    ) -> None:
        """Count a request that its caller kept away from the cache."""
        self._counters.miss(cause, tags)
        if shadow:
            self._counters.add(SHADOW + "requests", 1, tags)

    def _get(self, request: Request) -> Steps[Result]:
        if hit := self._lookup.from_memory(request):
            return self.review.offer(request, hit)
        found = yield from self._search(request, auditable=False)
        if isinstance(found, Result):
            return found
        self._counters.miss(found.cause, request.tags)
        pass_on(storable=found.admission is not None)
        return found.result()

    def _begin(
        self,
        request: Request,
        refresh: Fulfil | None,
        stream: Broadcast | None,
        share: bool,
        lease: bool,
    ) -> Steps[Result | Miss | Subscription]:
        if hit := self._lookup.from_memory(request):
            wanted = self.settings.refresh_ahead and request.store and request.kind is not Kind.TOOL
            if refresh and wanted and (old := self._memory.claim_refresh(request.address)):
                yield Spawn(self._flights.refresh(request, old, refresh))
            return self.review.offer(request, hit)
        while True:
            found = yield from self._search(request, auditable=True)
            if isinstance(found, Result):
                return found
            if not share:
                return self._flights.alone(found)
            outcome = yield from self._flights.join(found, stream, lease=lease)
            if outcome is not None:
                return outcome

    def _traced(self, request: Request, lookup: Steps[Found]) -> Steps[Found]:
        if (tracer := active_tracer()) is None:
            return lookup
        self._memory.disable_peek()
        return spanned(tracer, request.kind, lookup)

    # Invalidation

    def invalidate(
        self,
        *,
        tags: Iterable[str] = (),
        entries: Iterable[str] = (),
        scopes: Iterable[Token] = (),
        questions: Iterable[str] = (),
        requests: Iterable[Request] = (),
    ) -> None:
        """Retire entries in every process, those still being computed too.

        `entries` are ids, and each takes along those of its scope with the same answer. A question
        is retired in every scope, and a request only in its own.
        """
        self._invalidator.entries([*map(key_of, entries)])
        self._invalidator.by_name(tags, scopes)
        for question in questions:
            self._invalidator.question(question, self.recent_hits())
        for request in requests:
            self._invalidator.answers_to(request, self._load_index)

    def mark_wrong(self, pair: Pair, *, undo: bool = False) -> None:
        """Keep a hit's two questions apart, or `undo` that."""
        self._invalidator.mark_wrong(pair, undo)

    def is_marked_wrong(self, pair: Pair) -> bool:
        return self._invalidator.is_marked_wrong(pair)

    def clear(self) -> None:
        """Drop all entries, and everything learned from them. The counts stay."""
        self._writer.worker.drain()
        self._counters.send()
        for topic in Topic:
            self._store.journal.erase(topic)
        self._follower.invalidate([EVERYTHING])
        self._background.purger.owe()
        if self._indexer and self._indexer.index.shared:
            self._indexer.index.clear()

    # Reports

    def stats(self) -> Stats:
        self._counters.add_hits(self._memory.take_hits())
        counts, store_ok = self._counters.totals()
        wrong = self._matcher.estimate()
        return Stats.from_counts(counts, wrong, self.settings.max_error, store_ok)

    def waiting(self) -> int:
        """How many callers in this process are waiting for another's call to the origin."""
        return self._flights.followers()

    def counts_by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        return self._store.tally.by_minute(first, last)

    def counts_by_day(self, kind: Daily, days: int) -> dict[int, dict[str, int]]:
        self._counters.add_hits(self._memory.take_hits())
        return self._counters.by_day(kind, days)

    def recent_hits(self) -> list[Pair]:
        """The semantic hits of all processes, newest first."""
        return self._counters.recent_hits()

    def position(self) -> Position | None:
        """The store's position as last seen, for a `Note`. It never waits."""
        return self._follower.view.position if self._follower.view else None

    def add_notes(self, topic: Topic, notes: Sequence[Note]) -> None:
        self._excerpter.add(topic, notes)

    def notes(self, topic: Topic) -> list[bytes]:
        """The data of a topic's notes, from all processes, newest first."""
        self._counters.send()
        return [data for _, data in reversed(excerpts.read(self._store, topic))]

    def find_entries(self, keys: Sequence[bytes]) -> list[Entry | None]:
        self._follower.current_view()
        return self._entries.get(keys)

    def entries(self) -> Iterator[Entry]:
        """Every live entry, in no set order."""
        self._writer.worker.drain()
        now = self.settings.clock()
        return (e for e in self._store.scan() if e.expires > now and e.kind != RECORD)

    def ping(self) -> None:
        """Raise `StoreError`, with the reason, if the store has not been reached."""
        self._follower.current_view()

    def dump(self) -> Iterator[Entry]:
        """Every live entry, under names that hold in any store (see `keys.py`)."""
        unseal = self._follower.current_view().keys.unseal
        return (renamed(entry, unseal) for entry in self.entries())

    def load(self, entries: Iterable[Entry]) -> tuple[int, int]:
        """Store entries from `dump`. Returns how many were stored, and how many were outdated."""
        self.flush(for_model=False)
        counts = importing.load(entries, self._store, self._follower, self._reader, self._writer)
        if not self.flush(for_model=False):
            raise StoreError("the store lost some of the imported entries")
        return counts


def _fulfilled(miss: Miss, fulfil: Fulfil) -> Steps[Result]:
    with miss:
        result: Result = yield from fulfil(miss)
        return result
