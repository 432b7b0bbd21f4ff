"""Wires the parts together, and owns their threads through flush, close and fork."""

import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from askonce.admission.policy import Admission, Refusal
from askonce.encoders.managed import load_encoder
from askonce.engine.admin import CORRECTIONS_MARK, Admin
from askonce.engine.counters import Counters
from askonce.engine.entries import Entries
from askonce.engine.flights import Flights
from askonce.engine.flow import Flow, Fulfil
from askonce.engine.indexer import Indexer
from askonce.engine.keeper import Keeper
from askonce.engine.keys import Keys
from askonce.engine.leases import HeldLeases
from askonce.engine.lookup import Lookup
from askonce.engine.miss import Desk
from askonce.engine.neighbours import Neighbourhood
from askonce.engine.replica import Replica
from askonce.engine.request import Request, Token
from askonce.engine.searches import Searches
from askonce.engine.teacher import Teacher
from askonce.engine.tier import MemoryTier
from askonce.engine.writer import Writer
from askonce.errors import SettingError, StoreError
from askonce.indexes import open_index
from askonce.indexes.base import Index
from askonce.indexes.local import LocalIndex
from askonce.lang.normalize import Normalizer
from askonce.lang.reading import warm_up
from askonce.match.judge import Judge
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import Pair, Result
from askonce.runtime.forks import renew_in_child
from askonce.runtime.steps import Steps
from askonce.runtime.worker import Worker
from askonce.settings import Settings
from askonce.stats import Stats
from askonce.stores import open_store
from askonce.stores.base import EVERYTHING, Changes, Entry, Marked, Store
from askonce.telemetry.tracing import active_tracer

_CHORE_SECONDS = 0.1
_CHORES_BETWEEN_REPORTS = 5
_SECONDS_TO_STOP = 10.0


class Engine:
    """One cache."""

    def __init__(self, settings: Settings) -> None:
        store: Any = settings.store
        if isinstance(store, str):
            store = open_store(store, max_bytes=int(settings.max_bytes), clock=settings.clock)
        elif not hasattr(store, "head"):
            raise SettingError(f"store must be a URL such as 'sqlite:///cache.db', not {store!r}")
        self._store: Store = store
        self.settings = settings
        self.closed = False
        # Whether any other process, now or later, can see what this one stores.
        self.shared = store.log is None or math.isfinite(store.log.staleness)
        self._normalizer = Normalizer(settings.synonyms or {}, settings.stop_words)
        self.encoder = load_encoder(settings.encoder, timeout=settings.encoder_timeout)
        self._assemble()
        renew_in_child(self, Engine._restart)

    def _restart(self) -> None:
        if not self.closed:
            self._assemble()

    def _assemble(self) -> None:
        settings, store, clock = self.settings, self._store, self.settings.clock
        self._counters = counters = Counters(store, clock)
        self._reader = reader = Reader(self._normalizer, self.encoder)
        judge: Any = settings.judge
        matcher = Matcher(
            reader,
            Judge(self.encoder, judge),
            max_error=settings.max_error,
            threshold=settings.threshold,
        )
        limit = min(settings.memory_bytes, settings.max_bytes)
        self._tier = tier = MemoryTier(limit, store.log.alarm if store.log else (0,), clock)
        self._replica = replica = Replica(store, tier, self._keys_for, self, clock)
        entries = Entries(store, tier, clock)
        index = self._open_index()
        self._indexer = indexer = (
            None if index is None else Indexer(store, index, reader, matcher, counters, clock)
        )
        self._teacher = Teacher(store.journal, matcher, self.encoder if indexer else None, counters)
        self._leases = leases = HeldLeases(store.leases) if store.leases else None
        self._writer = Writer(
            store, replica, entries, indexer, self.encoder, self._teacher, leases, counters
        )
        around = Neighbourhood(entries, indexer, reader, matcher)
        searches = Searches(tier, self._searches_at_once(), settings.encoder_timeout)
        lookup = Lookup(settings, replica, tier, around, counters, searches)
        keeper = Keeper(settings, tier, lookup, around, self._writer, counters)
        desk = Desk(keeper, Flights(self._tier), leases, counters, store.log is None)
        queues: list[Worker[Any]] = [self._writer.worker, self._teacher.worker]
        self._flow = Flow(tier, lookup, matcher, desk, queues, settings.refresh_ahead)
        self._admin = Admin(
            store, settings, replica, tier, lookup, around, self._writer, counters, self._settle
        )
        self._follower: Worker[None] = Worker("follow", self._follow, counters.failed, every=0)
        self._chores: Worker[None] = Worker(
            "chores", self._do_chores, counters.failed, every=_CHORE_SECONDS
        )
        self._chores_done = 0
        self._lost_before = 0
        self._closing = threading.Lock()
        self.peek = tier.quick
        self.peek_again = tier.quick_again
        self.begin = self._flow.begin
        self.begin_many = self._flow.begin_many
        self.lead = self._flow.lead

    def get(self, request: Request) -> Steps[Result]:
        return self._flow.get(request)

    def fetch(self, request: Request, fulfil: Fulfil) -> Steps[Result]:
        return self._flow.get_or_compute(request, fulfil)

    def put(self, request: Request, value: object) -> Steps[Result]:
        return self._flow.put(request, value)

    def admit(self, request: Request) -> Admission | Refusal:
        return self._flow._lookup.admit(request)

    def count_bypass(self) -> None:
        self._flow.count_bypass()

    def invalidate(
        self,
        *,
        tags: Iterable[str] = (),
        entries: Iterable[str] = (),
        scopes: Iterable[Token] = (),
        questions: Iterable[str] = (),
        requests: Iterable[Request] = (),
    ) -> None:
        if tags:
            self._admin.invalidate_tags(tags)
        for entry in entries:
            self._admin.invalidate_entry(entry)
        for scope in scopes:
            self._admin.invalidate_scope(scope)
        for question in questions:
            self._admin.invalidate_wording(question)
        for request in requests:
            self._admin.invalidate_answers_to(request)

    def clear(self) -> None:
        self._admin.clear()

    def mark_wrong(self, pair: Pair, *, listed: bool = False) -> None:
        (self._admin.strike if listed else self._admin.mark_wrong)(pair)

    def stats(self) -> Stats:
        return self._admin.stats()

    def counts_by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        return self._store.tally.by_minute(first, last)

    def recent_hits(self) -> list[Pair]:
        return self._admin.recent_hits()

    def entries(self) -> Iterator[Entry]:
        return self._admin.entries()

    def ping(self) -> None:
        self._admin.keys()

    def dump(self) -> Iterator[Entry]:
        return self._admin.dump()

    def load(self, entries: Iterable[Entry]) -> tuple[int, int]:
        self.flush(for_model=False)
        counts = self._admin.load(entries)
        if not self.flush(for_model=False):
            raise StoreError("the store lost some of the imported entries")
        return counts

    def _searches_at_once(self) -> int | None:
        built_in = isinstance(self.settings.encoder, str | os.PathLike | None)
        is_local = self._store.snapshots is not None or not self.shared
        if is_local and built_in and self.settings.index is None:
            return max(1, min(4, (os.cpu_count() or 1) - 1))
        return None

    def _keys_for(self, salt: bytes) -> Keys:
        return Keys(salt, self.settings.secret, self._normalizer.identity)

    def _open_index(self) -> Index | None:
        given: Any = self.settings.index
        if not self.settings.semantic:
            return None
        if given is None:
            return None if self._store.log is None else LocalIndex()
        index: Index = open_index(given) if isinstance(given, str) else given
        if not hasattr(index, "shared"):
            raise SettingError(f"index must be a URL or an Index, not {type(given).__name__}")
        if self._store.log is None and not index.shared:
            raise SettingError("this store has no change log, so it needs a server-side index")
        return index

    def restarted(self, new_epoch: bool) -> None:
        if self._store.log is not None and self.shared:
            self._follower.start()
        self._chores.start()
        if self._indexer:
            self._indexer.wake()
        if new_epoch:
            self._teacher.start_over()
        self._teacher.wake()
        self._teacher.read_corrections(again=new_epoch)

    def changed(self, changes: Changes) -> None:
        marks = {change.mark for _, change in changes.changes if isinstance(change, Marked)}
        if EVERYTHING in marks:
            self._teacher.start_over()
        if CORRECTIONS_MARK in marks:
            self._teacher.read_corrections()
        if changes.changes and self._indexer:
            self._indexer.wake()

    def _follow(self, _: list[None]) -> None:
        try:
            self._replica.follow()
        except Exception:
            time.sleep(_CHORE_SECONDS)
            raise

    def _do_chores(self, _: list[None]) -> None:
        self._chores_done += 1
        if self._leases:
            self._leases.release()
        if self._chores_done % _CHORES_BETWEEN_REPORTS == 0:
            self._tier.report(self._counters)
            if active_tracer():
                self._tier.forgo_quick()
            if self._leases:
                self._leases.renew()
            if self._store.log is None:
                self._teacher.read_corrections()
            self._counters.send()

    def flush(self, *, for_model: bool = True) -> bool:
        """Whether every write since the last flush reached the store."""
        self._settle(for_model)
        lost, self._lost_before = self._lost_before, self._writer.lost
        return lost == self._lost_before

    def _settle(self, for_model: bool = True) -> None:
        self._writer.worker.drain()
        if self._indexer and for_model:
            self.encoder.start()
            warm_up()
            self.encoder.wait()
        try:
            self._replica.catch_up()
        except StoreError as error:
            self._counters.failed(error)
        if self._indexer:
            if self._indexer.starved and self.encoder.ready:
                self._indexer.wake()
            if for_model or self._indexer.index.shared:
                self._indexer.worker.drain()
        self._teacher.wake()
        self._teacher.worker.drain()

    def close(self, *, learn: bool = True) -> None:
        """Without `learn`, as when the process exits, only the writes are waited for."""
        with self._closing:
            if self.closed:
                return
            if learn and self.shared and self._replica.started:
                self.flush(for_model=False)
            self._writer.worker.drain(None if learn else _SECONDS_TO_STOP)
            self.closed = True
            workers: list[Worker[Any]] = [self._writer.worker, self._teacher.worker]
            workers += [self._follower, self._chores]
            workers += [self._indexer.worker] if self._indexer else []
            for worker in workers:
                worker.stop()
            for worker in workers:
                worker.join(_SECONDS_TO_STOP)
            self._replica.close()
            self._leave_store()

    def abandon(self) -> None:
        """Close a cache that nobody holds any more."""
        if self.closed:
            return
        if not threading.main_thread().is_alive():
            self.close(learn=False)
            return
        # The garbage collector may call this from a worker, or with one of our locks held.
        threading.Thread(target=self.close, kwargs={"learn": False}, daemon=False).start()

    def _leave_store(self) -> None:
        self._tier.report(self._counters)
        last_steps = [self._counters.send]
        last_steps += [self._leases.release] if self._leases else []
        last_steps += [self._indexer.close] if self._indexer else []
        for step in [*last_steps, self._store.close]:
            try:
                step()
            except (StoreError, OSError) as error:
                self._counters.failed(error)
