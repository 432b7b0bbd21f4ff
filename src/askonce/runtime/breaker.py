"""A circuit breaker, which keeps callers from waiting on a server that is slow or away."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from enum import Enum
from typing import TypeVar

from askonce.errors import StoreError
from askonce.runtime.forks import renew_in_child

T = TypeVar("T")

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 0.5
_HICCUP = 1.0
_PATIENCE = 1.0
_SLICE = 0.01


class Pace(Enum):
    """How urgent a call is, which sets its timeout and whether an open breaker stops it."""

    REQUEST = "request"  # a short timeout, and no call while the breaker is open
    BACKGROUND = "background"  # a long timeout; tried in an outage's first second too
    ESSENTIAL = "essential"  # a long timeout, and it is always tried

    def seconds(self, timeout: float) -> float:
        return timeout if self is Pace.REQUEST else max(timeout, _PATIENCE)


class Breaker:
    """Opens at the first failure, then lets one probe through at a time until a call succeeds.

    The pause between probes starts short, so that a busy moment costs only a moment.
    """

    def __init__(self) -> None:
        self.renew()
        renew_in_child(self, Breaker.renew)

    def renew(self) -> None:
        self.closed = True
        self._lock = threading.Lock()
        self._opened = self._next_probe = 0.0
        self._why = ""

    def admit(self, pace: Pace, seconds: float) -> None:
        """Raise unless a call of up to `seconds` may go ahead. Report how it ends."""
        if self.closed or pace is Pace.ESSENTIAL:
            return
        with self._lock:
            now = time.monotonic()
            if pace is Pace.BACKGROUND and now < self._opened + _HICCUP:
                return
            if now < self._next_probe:
                raise StoreError(self._why)
            self._next_probe = now + seconds + _LONGEST_PAUSE

    def succeeded(self) -> None:
        self.closed = True

    def failed(self, why: str) -> StoreError:
        """Open the breaker, and return the error for the caller to raise."""
        with self._lock:
            now = time.monotonic()
            if self.closed:
                self._opened = now
            self._next_probe = now + min(max(now - self._opened, _FIRST_PAUSE), _LONGEST_PAUSE)
            self.closed, self._why = False, why
        return StoreError(why)

    def call(self, server: str, work: Callable[[], T], pace: Pace, seconds: float) -> T:
        """Run a client library's call in a thread, as its own timeouts don't cover everything."""
        self.admit(pace, seconds)
        try:
            result = result_within(in_background(work), seconds)
        except Exception as error:
            raise self.failed(f"can't use {server}: {str(error) or type(error).__name__}") from None
        self.succeeded()
        return result


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start work in a thread. For what no socket timeout bounds, such as resolving a name."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, name="askonce-call", daemon=True).start()
    except RuntimeError:  # the interpreter is exiting, and the last writes still have to go out
        run()
    return future


def result_within(future: Future[T], seconds: float) -> T:
    """Wait for a result, in slices, so that a stall of this process is not blamed on the server."""
    for _ in range(math.ceil(seconds / _SLICE)):
        if wait([future], _SLICE).done:
            return future.result()
    raise TimeoutError("timed out")
