"""Builds a cache's parts, connects them, and waits for or stops their threads."""

import math
import os
import threading
from typing import Any

from askonce.encoders.managed import load_encoder
from askonce.engine.background import Background
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.curation import Curator
from askonce.engine.excerpting import Excerpter
from askonce.engine.fallback import Fallback
from askonce.engine.feedback import Feedback
from askonce.engine.flights import SingleFlight
from askonce.engine.handover import Handover
from askonce.engine.indexer import Indexer, choose_index
from askonce.engine.invalidation import Invalidator
from askonce.engine.keys import Keys
from askonce.engine.learning import LearnerWorker
from askonce.engine.memory import MemoryTier
from askonce.engine.reading import Lookup
from askonce.engine.records import Records
from askonce.engine.request import Request
from askonce.engine.review import Review
from askonce.engine.search import LookupMiss, VectorSearch
from askonce.engine.shadow import ShadowMode
from askonce.engine.topics import Topics
from askonce.engine.transcripts import Transcripts
from askonce.engine.writing import Writer
from askonce.lang.normalize import Normalizer
from askonce.match.judge import Judge
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import Result
from askonce.runtime.forks import before_child_exits, renew_in_child
from askonce.runtime.steps import Steps
from askonce.settings import Settings
from askonce.stores import choose_store

_CATCH_UP_SECONDS = 0.2


class Assembly:
    """The parts of an `Engine`, from its start to its close."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.closed = False
        self._store = store = choose_store(settings)
        # Whether any other process, now or later, can see what this one stores.
        self.shared = store.log is None or math.isfinite(store.log.staleness)
        self.encoder = load_encoder(settings.encoder, timeout=settings.encoder_timeout)
        self._normalizer = Normalizer(settings.synonyms or {}, settings.stop_words)
        self._assemble()
        renew_in_child(self, Assembly._assemble)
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
        self.topics = topics = Topics(
            store, follower, entries, reader, matcher, counters, self._catch_up
        )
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

    def _search(self, request: Request, auditable: bool) -> Steps[Result | LookupMiss]:
        found = yield from self._lookup.search_one(request, auditable)
        if self._verifier and isinstance(found, LookupMiss) and not request.shadow:
            found = yield from self._verifier.verify(found)
        return self.review.offer(request, found) if isinstance(found, Result) else found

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

    def purge(self) -> None:
        """Remove from the store the text of what this process has invalidated. It may be slow."""
        self._background.purger.purge()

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
