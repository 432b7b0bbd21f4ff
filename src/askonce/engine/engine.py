"""One cache: the calls that it takes, and the parts and threads behind them."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from askonce import values
from askonce.admission.policy import Admission, Refusal
from askonce.encoders.managed import load_encoder
from askonce.engine import importing
from askonce.engine.background import Background
from askonce.engine.batching import Batcher, FulfilMany
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.curation import Curator
from askonce.engine.excerpting import Excerpter, Note
from askonce.engine.fallback import Fallback
from askonce.engine.feedback import Feedback
from askonce.engine.flights import Fulfil, Miss, SingleFlight
from askonce.engine.handover import Handover
from askonce.engine.indexer import Indexer, choose_index
from askonce.engine.invalidation import Invalidator, key_of
from askonce.engine.keys import Keys, renamed
from askonce.engine.learning import LearnerWorker
from askonce.engine.memory import MemoryTier
from askonce.engine.reading import Lookup
from askonce.engine.records import Records
from askonce.engine.request import Lineage, Request, Token, pass_on
from askonce.engine.review import Review
from askonce.engine.search import LookupMiss, VectorSearch
from askonce.engine.shadow import ShadowMode
from askonce.engine.spans import Found, spanned
from askonce.engine.topics import Topics
from askonce.engine.transcripts import Transcripts
from askonce.engine.writing import Answer, Writer
from askonce.errors import StoreError, UnsupportedValueError
from askonce.kinds import Cause, Kind
from askonce.lang.normalize import Normalizer
from askonce.match.judge import Judge
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import Pair, Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.forks import before_child_exits, renew_in_child
from askonce.runtime.steps import Shielded, Spawn, Steps, blocking
from askonce.runtime.tracing import active_tracer
from askonce.runtime.worker import Worker
from askonce.settings import Settings
from askonce.stats import SHADOW, Stats
from askonce.stores import choose_store, excerpts
from askonce.stores.base import EVERYTHING, RECORD, Daily, Entry, Position, Topic

_CATCH_UP_SECONDS = 0.2


class Engine:
    """The cache behind the library, the gateway and the commands.

    The calls that return `Steps` are run with `run` or `arun`, and turn any failure of the cache
    into a miss. `peek` never waits. The others may block, and raise `StoreError`.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.closed = False
        self._store = store = choose_store(settings)
        # Whether any other process, now or later, can see what this one stores.
        self.shared = store.log is None or math.isfinite(store.log.staleness)
        self.encoder = load_encoder(settings.encoder, timeout=settings.encoder_timeout)
        self._normalizer = Normalizer(settings.synonyms or {}, settings.stop_words)
        self._assemble()
        renew_in_child(self, Engine._assemble)
        before_child_exits(self, lambda engine: engine._background.save())

    def _assemble(self) -> None:
        """Build the parts, lowest first. A forked child builds them again, from the store."""
        if self.closed:
            return
        settings, store, clock = self.settings, self._store, self.settings.clock
        judge: Any = settings.judge
        self._reader = reader = Reader(self._normalizer, self.encoder)
        self._matcher = matcher = Matcher(
            reader,
            Judge(self.encoder, judge),
            max_error=settings.max_error,
            threshold=settings.threshold,
        )
        self._counters = counters = Counters(store, clock)
        self._follower = follower = LogFollower(
            store, lambda salt: Keys(salt, settings.secret, reader.normalizer.identity), clock
        )
        entries = LiveEntries(store, follower)
        self.records = Records(store, follower, entries, counters.failed)
        limit = min(settings.memory_bytes, settings.max_bytes)
        self._memory = memory = MemoryTier(limit, follower, entries, clock)
        self._indexer = indexer = vectors = None
        if (index := choose_index(settings, store)) is not None:
            vectors = VectorSearch(index, entries, reader, matcher)
            self._indexer = indexer = Indexer(store, vectors, reader, matcher, counters, clock)
        self._learner = learner = LearnerWorker(
            store,
            follower,
            reader,
            matcher,
            self.encoder if indexer else None,
            counters,
            judge is not None,
        )
        local = (  # whether a semantic search waits for no server
            (store.snapshots is not None or not self.shared)
            and isinstance(settings.encoder, str | os.PathLike | None)
            and settings.index is None
        )
        self._lookup = lookup = Lookup(
            settings, follower, entries, memory, vectors, reader, matcher, counters, local=local
        )
        self._writer = writer = Writer(
            settings, store, follower, entries, memory, indexer, learner, counters
        )
        self._flights = flights = SingleFlight(store.leases, follower, lookup, writer, counters)
        self.handover = Handover(flights, lookup, writer, learner, entries, self.records)
        expired = entries.with_expired()
        unkept = MemoryTier(0, follower, expired, clock)
        stale = Lookup(
            settings, follower, expired, unkept, None, reader, matcher, counters, local=False
        )
        self.fallback = Fallback(self._search, stale, lookup.admit, counters, settings)
        self.count = counters.add
        self._verifier = None
        if settings.verifier is not None:
            from askonce.engine.verifying import VerifierTier  # most caches never load it

            self._verifier = VerifierTier(settings, follower, lookup, matcher, learner, counters)
        self._invalidator = ending = Invalidator(store, follower, entries, lookup, reader, matcher)
        self.counting = ending.counting
        self._excerpter = Excerpter(store, follower, reader)
        self.transcripts = transcripts = Transcripts(
            store, follower, entries, self._excerpter, int(settings.max_bytes), counters.failed
        )
        held = follower, entries, self.records
        self.topics = topics = Topics(store, *held, reader, matcher, counters, self._catch_up)
        self.curator = Curator(store, *held, lookup, writer, learner, ending, topics)
        self.feedback = Feedback(*held, ending, topics, counters).report
        self.review = Review(store, follower, self._excerpter, ending, counters)
        learner.when_learned = self.curator.uphold
        self._shadow = ShadowMode(
            flights, learner, reader, matcher, self._excerpter, self.review, counters,
            self._verifier.verify if self._verifier else None,
        )  # fmt: skip
        self._entries = entries
        self._background = Background(
            store, follower, memory, writer, indexer, learner, flights.leases, counters,
            [self.records.worker, transcripts.worker], shared=self.shared,
        )  # fmt: skip
        ending.when_retired = self._background.purger.owe
        if store.snapshots:  # on a server, removing a key leaves nothing to purge
            transcripts.when_removed = self._background.purger.owe
        follower.when_connected = self._background.start
        follower.listeners += [part for part in (memory, indexer, learner) if part]
        self._lost_at_flush = 0
        self._index_loaded = False
        # The fast path for exact hits. It is replaced in a forked child, so don't keep it.
        self.peek = memory.peek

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

    def _search(self, request: Request, auditable: bool) -> Steps[Result | LookupMiss]:
        found = yield from self._lookup.search_one(request, auditable)
        if self._verifier and isinstance(found, LookupMiss) and not request.shadow:
            found = yield from self._verifier.verify(found)
        return self.review.offer(request, found) if isinstance(found, Result) else found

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

    def purge(self) -> None:
        """Remove from the store the text of what this process has invalidated. It may be slow."""
        self._background.purger.purge()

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

    def _load_index(self) -> None:
        if not self._index_loaded:
            self._background.wait(for_model=True)
            self._index_loaded = True

    def _catch_up(self) -> None:
        """Before an operator looks at topics: have all that is known, and learned, at hand."""
        self._follower.current_view()
        self._load_index()
        self._background.wait(for_model=False, timeout=_CATCH_UP_SECONDS)
        self._counters.add_hits(self._memory.take_hits())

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

    # Threads

    def flush(self, *, for_model: bool = True) -> bool:
        """Wait for the background work, and purge. False if that failed or a write was lost."""
        self._background.wait(for_model=for_model)
        purged = self._background.attempt(self.purge)
        lost, self._lost_at_flush = self._lost_at_flush, self._writer.lost
        return purged and lost == self._lost_at_flush

    def close(self, *, learn_for: float | None = None) -> None:
        """Write what is pending, and stop. With `learn_for` seconds, hurry; with 0, don't purge."""
        self.closed = True
        self._background.close(learn_for)
        self.topics.catalog.close()

    def abandon(self) -> None:
        """Close a cache that nobody holds any more, or that is open when the process exits."""
        if not threading.main_thread().is_alive():
            self.close(learn_for=0)
        elif not self.closed:
            # The garbage collector may call this from a worker, or with one of our locks held.
            threading.Thread(target=self.close, kwargs={"learn_for": 0}, daemon=False).start()


def _fulfilled(miss: Miss, fulfil: Fulfil) -> Steps[Result]:
    with miss:
        result: Result = yield from fulfil(miss)
        return result
