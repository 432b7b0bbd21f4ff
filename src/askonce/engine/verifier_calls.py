"""Calls a verifier, whether it is a model, a plain function or an async one.

Each call has a thread of its own, and callers wait for its future. So a function that hangs holds
nobody past the timeout, and a caller that is cancelled ends no call that others share.
"""

import asyncio
import contextvars
import inspect
import operator
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeAlias

from askonce.endpoint import EndpointError, background_loop
from askonce.match.verifier.model import Choice, ModelVerifier, Pick

Call: TypeAlias = Future[Pick | None]  # None if it failed
Spent: TypeAlias = Callable[[Pick, float], None]  # is told of a call's end, with its seconds
Loop: TypeAlias = asyncio.AbstractEventLoop | None

_MOST_CALLS = 256  # in progress, and so threads
_FAILURES_TO_REST, _REST = 3, 30.0  # in a row; seconds


class Caller:
    """Makes the calls, and rests for a while when they keep failing."""

    def __init__(self, verifier: Any, timeout: float, failed: Callable[[str], None]) -> None:
        """`failed` is told why a call failed."""
        self.timeout = timeout
        self._verifier = verifier
        self._failed = failed
        self._lock = threading.Lock()
        self._calls: dict[Call, tuple[float, Spent]] = {}  # in progress, and since when
        self._threads = self._failures = 0
        self._rests_until = 0.0

    @property
    def available(self) -> bool:
        return self._threads < _MOST_CALLS and time.monotonic() >= self._rests_until

    def start(self, question: str, choices: list[Choice], spent: Spent, loop: Loop) -> Call:
        """Start a call. An async function runs on the caller's loop, or else on one of ours."""
        call: Call = Future()
        call.set_running_or_notify_cancel()  # so that no waiter can cancel it
        with self._lock:
            self._calls[call] = time.monotonic(), spent
            self._threads += 1
        arguments = self._run, call, question, choices, loop
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=arguments, name="askonce-verify", daemon=True).start()
        return call

    def seconds_left(self, call: Call) -> float:
        pending = self._calls.get(call)
        return max(pending[0] + self.timeout - time.monotonic(), 0) if pending else self.timeout

    def result(self, call: Call) -> Pick | None:
        """What a call has come to, once its time is up. One that is late fails for everybody."""
        self._end(call, None, f"it took over {self.timeout:g} seconds")
        return call.result()

    def _run(
        self,
        call: Call,
        question: str,
        choices: list[Choice],
        loop: Loop,
    ) -> None:
        try:
            self._end(call, self._pick(question, choices, loop))
        except Exception as error:  # only its kind: the message may quote a question
            why = str(error) if isinstance(error, EndpointError) else type(error).__name__
            self._end(call, None, why)
        finally:
            with self._lock:
                self._threads -= 1

    def _pick(self, question: str, choices: list[Choice], loop: Loop) -> Pick:
        if isinstance(self._verifier, ModelVerifier):
            return self._verifier.pick(question, choices)
        reply = self._verifier(question, list(choices))
        if inspect.isawaitable(reply):
            limited = _within(self.timeout, reply)
            running = asyncio.run_coroutine_threadsafe(
                limited, loop or background_loop(os.getpid())
            )
            reply = running.result(self.timeout)
        if reply is None:
            return Pick(None)
        if isinstance(reply, bool) or operator.index(reply) not in range(len(choices)):
            raise IndexError  # True is no place, and -1 mostly means "none"
        return Pick(operator.index(reply))

    def _end(self, call: Call, pick: Pick | None, why: str = "") -> None:
        with self._lock:
            if call not in self._calls:
                return
            (began, spent), now = self._calls.pop(call), time.monotonic()
            self._failures = 0 if pick else self._failures + 1
            if self._failures >= _FAILURES_TO_REST:
                self._rests_until = now + _REST
        spent(pick or Pick(None), now - began)
        if pick is None:
            self._failed(why)
        call.set_result(pick)


async def _within(seconds: float, reply: Awaitable[object]) -> object:
    return await asyncio.wait_for(reply, seconds)


class Consult(NamedTuple):
    """An effect: waits for a call, but not beyond its time."""

    caller: Caller
    call: Call

    def now(self) -> Pick | None:
        wait([self.call], self.caller.seconds_left(self.call))
        return self.caller.result(self.call)

    async def awaited(self) -> Pick | None:
        seconds = self.caller.seconds_left(self.call)
        await asyncio.wait([asyncio.wrap_future(self.call)], timeout=seconds)
        return self.caller.result(self.call)
