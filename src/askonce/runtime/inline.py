"""Runs searches on an event loop itself, and shares the loop's time between them and the hits.

A search of a local store is processor time and little else. Threads that search hold up the loop
for as long as they like, since all share one interpreter. So the loop tries a search itself, as one
tries a non-blocking read: code that is about to wait calls `before_waiting`, which ends the
attempt, and the search starts again in a thread.

A semantic search takes as long as dozens of exact hits. So it needs a *turn*, and the loop serves
whatever else is ready between two turns. An idle loop does that in microseconds. The learner's
thread also waits for a turn, briefly, before it judges an answer.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from askonce.errors import EncoderError
from askonce.runtime.steps import Blocking

# Fewer rounds answer more new questions, and slow the hits: see `crowded` in the benchmarks.
_ROUNDS_BETWEEN_TURNS = 3
# A slow disk, or a large index whose graph is still being built, sends searches back to threads.
_SLOW_SECONDS, _ATTEMPTS_AVERAGED, _SECONDS_IN_THREADS = 0.005, 8, 5.0
_THREADS_PATIENCE = 0.05  # seconds; the loop may have stopped


# These two pass through the handlers that turn a failure into a miss.
class _WouldWait(BaseException):
    """The attempt needs a thread."""


class _NoTurn(BaseException):
    """The attempt needs a turn."""


class InlineRunner:
    """Runs the searches of the loop that it is made on.

    Each must do no harm if it is cut short and run again.
    """

    def __init__(self, patience: float) -> None:
        """A search that has waited `patience` seconds for its turn ends as a miss."""
        self._loop = asyncio.get_running_loop()
        self._patience = patience
        self._waiting: deque[tuple[float, asyncio.Future[bool]]] = deque()  # with their deadlines
        self._turn_is_taken = False
        self._has_turn: bool | None = None  # of the attempt; None until it has asked for one
        self._mean_seconds = self._in_threads_until = 0.0

    @property
    def waiting(self) -> int:
        """How many searches wait for a turn."""
        return len(self._waiting)

    async def run(self, function: Callable[[], Any]) -> Any:
        with suppress(_WouldWait):
            with suppress(_NoTurn):
                return self._attempt(function, None)
            granted = self._loop.create_future()
            self._waiting.append((time.monotonic() + self._patience, granted))
            return self._attempt(function, await granted)
        return await Blocking(function).awaited()

    def take_turn(self) -> None:
        """Call it in an attempt, before the costly part. Raises `EncoderError` if it is late."""
        if self._has_turn is False:
            raise EncoderError("too many searches are waiting")
        if self._has_turn is None:
            if self._turn_is_taken:
                raise _NoTurn
            self._has_turn = self._turn_is_taken = True
            self._pass_turn(1)

    def wait_for_turn(self) -> None:
        """Call it in a background thread, before costly work. It goes ahead of the searches."""
        if self._turn_is_taken:
            granted = threading.Event()
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._queue_first, granted)
                if self._loop.is_running():
                    granted.wait(_THREADS_PATIENCE)

    def _queue_first(self, event: threading.Event) -> None:
        if not self._turn_is_taken:
            event.set()
            return
        granted = self._loop.create_future()
        granted.add_done_callback(lambda _: event.set())
        self._waiting.appendleft((time.monotonic() + _THREADS_PATIENCE, granted))

    def _attempt(self, function: Callable[[], Any], has_turn: bool | None) -> Any:
        if (began := time.monotonic()) < self._in_threads_until:
            raise _WouldWait
        self._has_turn, previous = has_turn, attempting.set(self)
        try:
            return function()
        finally:
            attempting.reset(previous)
            seconds = time.monotonic() - began
            if self._has_turn or seconds > _SLOW_SECONDS:  # the quick rest would hide these
                self._mean_seconds += (seconds - self._mean_seconds) / _ATTEMPTS_AVERAGED
            if self._mean_seconds > _SLOW_SECONDS:
                self._mean_seconds = 0.0
                self._in_threads_until = began + seconds + _SECONDS_IN_THREADS

    def _pass_turn(self, rounds: int) -> None:
        """After so many rounds of the loop, give the turn to the first who waits."""
        if rounds:
            self._loop.call_soon(self._pass_turn, rounds - 1)
            return
        while self._waiting:
            deadline, granted = self._waiting.popleft()
            if not granted.cancelled():
                granted.set_result(in_time := time.monotonic() < deadline)
                if in_time:
                    self._pass_turn(_ROUNDS_BETWEEN_TURNS)
                    return
        self._turn_is_taken = False


attempting: ContextVar[InlineRunner | None] = ContextVar("askonce_attempting", default=None)


def before_waiting() -> None:
    """Call this before work that may take milliseconds. It ends an attempt on an event loop."""
    if attempting.get():
        raise _WouldWait


class Inline(NamedTuple):
    """The effect that has a runner make a call."""

    runner: InlineRunner
    function: Callable[[], Any]

    def now(self) -> Any:
        return self.function()

    async def awaited(self) -> Any:
        return await self.runner.run(self.function)
