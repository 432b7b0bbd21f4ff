"""Who is next to use an encoder, or to make a semantic search."""

import threading
from collections import deque

from askonce.errors import EncoderError

_QUEUED_FOR_EACH_PLACE = 8


class Turns:
    """A few places, given to requests in order of arrival and then to background work."""

    def __init__(self, places: int, queued_for_each: float = _QUEUED_FOR_EACH_PLACE) -> None:
        self._free = places
        self._most_queued = places * queued_for_each
        self._lock = threading.Lock()
        self._requests: deque[threading.Event] = deque()
        self._background: deque[threading.Event] = deque()

    def take(self, timeout: float, *, patient: bool) -> None:
        queue = self._background if patient else self._requests
        with self._lock:
            if self._free:
                self._free -= 1
                return
            if not patient and len(queue) >= self._most_queued:
                raise EncoderError("the encoder is overloaded")
            called = threading.Event()
            queue.append(called)
        try:
            called.wait(timeout)
        except BaseException:
            if self._leave(queue, called):
                self.give_back()
            raise
        if not self._leave(queue, called):
            raise EncoderError("the encoder is overloaded")

    def give_back(self) -> None:
        with self._lock:
            if queue := self._requests or self._background:
                queue.popleft().set()
            else:
                self._free += 1

    def _leave(self, queue: deque[threading.Event], called: threading.Event) -> bool:
        """Stop waiting; True if a place was handed over meanwhile."""
        with self._lock:
            if not called.is_set():
                queue.remove(called)
            return called.is_set()
