"""Limits how many threads use an encoder, or make a semantic search, at one time."""

import threading
from collections import deque

from askonce.errors import EncoderError

_WAITERS_PER_SLOT = 8


class PrioritySemaphore:
    """A semaphore that serves requests in order of arrival, and background work after them."""

    def __init__(self, slots: int, waiters_per_slot: float = _WAITERS_PER_SLOT) -> None:
        self._free = slots
        self._max_waiters = slots * waiters_per_slot
        self._lock = threading.Lock()
        self._requests: deque[threading.Event] = deque()
        self._background: deque[threading.Event] = deque()

    @property
    def waiting(self) -> int:
        """How many requests wait for a slot."""
        return len(self._requests)

    def acquire(self, timeout: float, *, background: bool) -> None:
        """Take a slot. Raises `EncoderError` after `timeout`, or if too many requests wait."""
        queue = self._background if background else self._requests
        with self._lock:
            if self._free:
                self._free -= 1
                return
            if not background and len(queue) >= self._max_waiters:
                raise EncoderError("the encoder is overloaded")
            granted = threading.Event()
            queue.append(granted)
        try:
            granted.wait(timeout)
        except BaseException:
            if self._stop_waiting(queue, granted):
                self.release()
            raise
        if not self._stop_waiting(queue, granted):
            raise EncoderError("the encoder is overloaded")

    def release(self) -> None:
        with self._lock:
            if queue := self._requests or self._background:
                queue.popleft().set()
            else:
                self._free += 1

    def _stop_waiting(self, queue: deque[threading.Event], granted: threading.Event) -> bool:
        """Leave the queue. True if a slot was granted meanwhile."""
        with self._lock:
            if not granted.is_set():
                queue.remove(granted)
            return granted.is_set()
