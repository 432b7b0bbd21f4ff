"""Writes new entries to the store, behind the caller's back."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from askonce.encoders.managed import ManagedEncoder
from askonce.engine.counters import Counters
from askonce.engine.entries import Entries
from askonce.engine.indexer import Indexer
from askonce.engine.leases import HeldLeases
from askonce.engine.replica import Replica
from askonce.engine.teacher import Teacher
from askonce.errors import EncoderError, StoreError
from askonce.match.decision import Outcome
from askonce.runtime.worker import Worker
from askonce.stores.base import Entry, Store

_QUEUE_BYTES = 128 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 20_000


class Write(NamedTuple):
    entry: Entry
    outcome: Callable[[], Outcome] | None = None  # what the learner gets
    done: Future[None] | None = None
    overtaken: Callable[[], bool] | None = None  # if so, by another process, it is dropped


class Writer:
    def __init__(
        self,
        store: Store,
        replica: Replica,
        entries: Entries,
        indexer: Indexer | None,
        encoder: ManagedEncoder,
        teacher: Teacher,
        leases: HeldLeases | None,
        counters: Counters,
    ) -> None:
        self._store = store
        self._replica = replica
        self._entries = entries
        self._indexer = indexer
        self._encoder = encoder
        self._teacher = teacher
        self._leases = leases
        self._counters = counters
        self._lock = threading.Lock()
        self.lost = 0
        self.worker: Worker[Write] = Worker(
            "write", self._work, counters.failed, capacity=_QUEUE_BYTES, batch=256
        )

    def offer(self, write: Write) -> bool:
        entry = write.entry
        # The lock keeps the pending entries in the queue's order.
        with self._lock:
            self._entries.expect(entry)
            if self.worker.offer(write, max(entry.size(), _LEAST_WEIGHT)):
                return True
            self._entries.settled([entry])
            return False

    def _work(self, writes: list[Write]) -> None:
        pending = [write.entry for write in writes]
        try:
            current = self._current(writes)
            written = self._write(self._with_vectors([write.entry for write in current]))
            self._let_others_on(writes)
            self._replica.catch_up()
            if self._indexer:
                self._indexer.wrote(written)
            for write in current:
                if write.outcome:
                    self._teacher.teach(write.outcome, write.entry.size())
        finally:
            self._entries.settled(pending)
            self._let_others_on(writes)

    def _current(self, writes: list[Write]) -> list[Write]:
        if self._store.log and any(write.overtaken for write in writes):
            with suppress(StoreError):  # the write will find that out too, and count it
                self._replica.catch_up()
        current = [write for write in writes if not (write.overtaken and write.overtaken())]
        if dropped := len(writes) - len(current):
            self._counters.add("skipped.superseded", dropped)
        return current

    def _write(self, entries: list[Entry]) -> list[Entry]:
        try:
            if entries:
                self._store.put(entries)
        except StoreError:
            self.lost += len(entries)
            self._counters.add("skipped.store_unavailable", len(entries))
            raise
        self._counters.add("stored", len(entries))
        return entries

    def _let_others_on(self, writes: Sequence[Write]) -> None:
        for write in writes:
            if write.done and not write.done.done():
                write.done.set_result(None)
        if self._leases:
            for write in writes:
                self._leases.let_go(write.entry.key)
            self._leases.release()

    def _with_vectors(self, entries: list[Entry]) -> list[Entry]:
        """Entries never wait for a loading or failing encoder: the indexer encodes them later."""
        texts = [entry.question for entry in entries if entry.alias is not None]
        if not (self._indexer and texts and self._encoder.ready):
            return entries
        try:
            vectors = dict(zip(texts, self._indexer.vectors_for(texts), strict=True))
            space = self._indexer.space
        except EncoderError as error:
            self._counters.failed(error)
            return entries
        return [
            replace(entry, space=space, vector=vectors[entry.question]) if entry.alias else entry
            for entry in entries
        ]
