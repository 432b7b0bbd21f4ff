"""The engine's threads: starts them, does the periodic chores, and waits for or stops them."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from askonce.engine.coherence import LogFollower
from askonce.engine.counters import Counters
from askonce.engine.flights import HeldLeases
from askonce.engine.indexer import Indexer
from askonce.engine.learning import LearnerWorker
from askonce.engine.memory import MemoryTier
from askonce.engine.purging import Purger
from askonce.engine.writing import Writer
from askonce.errors import StoreError
from askonce.runtime.tracing import active_tracer
from askonce.runtime.worker import Worker
from askonce.stores.base import Store

_CHORE_SECONDS = 0.1
_REPORT_SECONDS = 0.5
_SECONDS_FOR_RECORDS = 3.0
_SECONDS_TO_STOP = 10.0


class Background:
    """Owns the follower and chore threads, and orders the writer, the indexer and the learner."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        memory: MemoryTier,
        writer: Writer,
        indexer: Indexer | None,
        learner: LearnerWorker,
        leases: HeldLeases | None,
        counters: Counters,
        recorders: Sequence[Worker[Any]],
        *,
        shared: bool,
    ) -> None:
        self._store = store
        self._follower = follower
        self._memory = memory
        self._writer = writer
        self._indexer = indexer
        self._learner = learner
        self._leases = leases
        self._counters = counters
        self._recorders = recorders
        self._shared = shared
        self._following: Worker[None] = Worker(
            "follow", lambda _: follower.follow(), counters.failed, every=0
        )
        self._chores: Worker[None] = Worker(
            "chores", self._do_chores, counters.failed, every=_CHORE_SECONDS
        )
        if leases:  # another process may be waiting for the lease
            leases.when_finished = lambda: self._chores.offer(None)
        self._next_report = 0.0
        self._closing = threading.Lock()
        self.purger = Purger(store, follower, counters.failed)

    def start(self) -> None:
        """Start the threads that have no queue. The others start with their first item."""
        if self._store.log is not None and self._shared:
            self._following.start()
            self.purger.plan()
        self._chores.start()

    def wait(self, *, for_model: bool, timeout: float | None = None) -> None:
        """Wait for the writer, then the index, then the learner, each for `timeout` at most."""
        for worker in (self._writer.worker, *self._recorders):
            worker.drain(timeout)
        if self._indexer and for_model:
            self._indexer.load_model()
        self.attempt(self._follower.catch_up)
        if self._indexer and (for_model or self._indexer.index.shared):
            self._indexer.worker.drain(timeout)
        self._learner.wake()
        self._learner.worker.drain(timeout)

    def save(self) -> bool:
        """Hand the store what only this process has: entries first, then leases and counts."""
        if self._chores.stopping or not self._writer.finish():
            return False
        for worker in self._recorders:
            worker.drain(_SECONDS_FOR_RECORDS)
        if self._leases:
            self.attempt(self._leases.maintain)
        self.attempt(self._report)
        return True

    def close(self, learn_for: float | None) -> None:
        with self._closing:
            if self._chores.stopping:
                return
            saved = self.save()
            if saved and self._shared and self._follower.view and learn_for != 0:
                self.wait(for_model=False, timeout=learn_for)
            if learn_for != 0:
                self.attempt(self.purger.purge)
            self._writer.stop()
            workers: list[Worker[Any]] = [self._learner.worker, self._following, self._chores]
            workers += [self.purger.worker, *self._recorders]
            workers += [self._indexer.worker] if self._indexer else []
            for worker in workers:
                worker.stop()
            deadline = time.monotonic() + _SECONDS_TO_STOP
            for worker in [self._writer.worker, *workers]:
                worker.join(max(0.0, deadline - time.monotonic()))
            self._follower.close()
            self._memory.restarted(new_epoch=False)
            if saved:
                self.attempt(self._report)
            if self._indexer:
                self.attempt(self._indexer.close)
            self.attempt(self._store.close)

    def _do_chores(self, _: list[None]) -> None:
        self._follower.now()  # notices a clock that steps back
        if self._leases:
            self._leases.maintain()
        self.purger.wake_if_due()
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _REPORT_SECONDS
            if active_tracer():
                self._memory.disable_peek()
            self._report()
            if self._store.log is None:
                self._learner.read_corrections()

    def _report(self) -> None:
        self._counters.add_hits(self._memory.take_hits())
        self._counters.send()

    def attempt(self, step: Callable[[], object]) -> bool:
        """Whether a step succeeded. Its failure is counted and logged."""
        try:
            step()
        except (StoreError, OSError) as error:
            self._counters.failed(error)
            return False
        return True
