"""A background thread behind a bounded queue."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Stopped(Exception):
    """Ends the work in hand of a worker that was told to stop."""


class Worker(Generic[T]):
    """Hands items to `handle` in batches, and an empty batch after each idle `every` seconds.

    Waking a thread can cost more than an item does. So after a batch it may `rest` some seconds,
    until `enough` items have gathered, one is urgent, or somebody waits for them.
    """

    def __init__(
        self,
        name: str,
        handle: Callable[[list[T]], None],
        failed: Callable[[Exception], object],
        *,
        capacity: int = 1,
        batch: int = 1,
        every: float | None = None,
        rest: float = 0.0,
        enough: int = 1,
    ) -> None:
        self._handle = handle
        self._failed = failed
        self._capacity = capacity
        self._batch = batch
        self._every = every
        self._rest = rest
        self._enough = enough
        self._resting = False
        self._urgent = 0  # the first so many items are waited for
        self._queue: deque[tuple[T, int]] = deque()
        self._load = 0
        self._offered = 0
        self._handled = 0
        self._started = False
        self.stopping = False
        lock = threading.Lock()
        self._work = threading.Condition(lock)
        self._progress = threading.Condition(lock)
        self._thread = threading.Thread(target=self._loop, name=f"askonce-{name}", daemon=True)

    def start(self) -> None:
        with self._work:
            self._start()

    def _start(self) -> None:
        if not self._started and not self.stopping:
            self._started = True
            self._thread.start()

    def offer(self, item: T, weight: int = 1, *, urgent: bool = False) -> bool:
        """Queue the item unless the queue is full."""
        with self._work:
            if self.stopping or self._load >= self._capacity:
                return False
            self._queue.append((item, weight))
            self._load += weight
            self._offered += 1
            if urgent:
                self._urgent = self._offered
            self._start()
            if not self._resting or self._is_due():
                self._work.notify()
            return True

    def hurry(self) -> None:
        """Make all that is queued urgent."""
        with self._work:
            self._urgent = self._offered
            self._work.notify()

    @property
    def crowded(self) -> bool:
        """Those who can wait do so from half full, which leaves room for those who can't."""
        return self._load * 2 > self._capacity and not self.stopping

    @property
    def backlog(self) -> int:
        """How many items are queued or in hand."""
        return self._offered - self._handled

    def wait_for_room(self) -> None:
        with self._progress:
            self._progress.wait_for(lambda: not self.crowded)

    def drain(self, timeout: float | None = None) -> bool:
        """Wait until everything offered so far has been handled."""
        with self._progress:
            goal = self._urgent = self._offered
            if self._queue:
                self._work.notify()
            return self._progress.wait_for(lambda: self._handled >= goal or self.stopping, timeout)

    def stop(self) -> None:
        """Drop what is still queued."""
        with self._work:
            self.stopping = True
            self._work.notify()
            self._progress.notify_all()

    def join(self, timeout: float) -> None:
        if self._started and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _loop(self) -> None:
        while (items := self._take()) is not None:
            try:
                self._handle(items)
            except Stopped:
                return
            except Exception as error:
                self._failed(error)
            with self._progress:
                self._handled += len(items)
                self._progress.notify_all()
                if items and self._rest:
                    self._resting = True
                    self._work.wait_for(self._is_due, self._rest)
                    self._resting = False

    def _is_due(self) -> bool:
        is_wanted = self._urgent > self._handled or self.crowded
        return is_wanted or len(self._queue) >= self._enough or self.stopping

    def _take(self) -> list[T] | None:
        with self._work:
            self._work.wait_for(lambda: self._queue or self.stopping, self._every)
            if self.stopping:
                return None
            taken = [self._queue.popleft() for _ in range(min(self._batch, len(self._queue)))]
            self._load -= sum(weight for _, weight in taken)
            return [item for item, _ in taken]
