"""Runs one piece of logic for sync and async callers alike.

Logic that has to wait is written as a generator that yields *effects*. `run` carries each one out
in the calling thread; `arun` awaits it, so that the event loop never blocks. An effect's result or
exception goes back into the generator.
"""

import asyncio
import contextvars
import inspect
import os
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeAlias, TypeVar

from askonce.errors import SettingError

T = TypeVar("T")
P = ParamSpec("P")


class Effect(Protocol):
    def now(self) -> Any: ...

    async def awaited(self) -> Any: ...


Steps: TypeAlias = Generator[Effect, Any, T]


def run(steps: Steps[T]) -> T:
    try:
        effect = next(steps)
        while True:
            try:
                outcome = effect.now()
            except BaseException as error:
                effect = steps.throw(error)
            else:
                effect = steps.send(outcome)
    except StopIteration as done:
        result: T = done.value
        return result


async def arun(steps: Steps[T]) -> T:
    try:
        effect = next(steps)
        while True:
            try:
                outcome = await effect.awaited()
            except BaseException as error:
                effect = steps.throw(error)
            else:
                effect = steps.send(outcome)
    except StopIteration as done:
        result: T = done.value
        return result


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """Our own, so that a slow store can't use up the application's default executor."""
    return ThreadPoolExecutor(64, "askonce")


class Blocking(NamedTuple):
    """A function of ours that may wait for the store or the encoder."""

    function: Callable[[], Any]

    def now(self) -> Any:
        return self.function()

    async def awaited(self) -> Any:
        in_context = partial(contextvars.copy_context().run, self.function)
        return await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), in_context)


def blocking(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Steps[T]:
    result: T = yield Blocking(partial(function, *args, **kwargs))
    return result


class Origin(NamedTuple):
    """The user's function. Async callers may give a coroutine function or a plain one."""

    function: Callable[[], Any]

    def now(self) -> Any:
        value = self.function()
        if inspect.iscoroutine(value):
            value.close()
            raise SettingError("compute is async: use AsyncCache")
        return value

    async def awaited(self) -> Any:
        if inspect.iscoroutinefunction(self.function):
            return await self.function()
        # A plain function may block, or be a lambda that returns a coroutine.
        value = await asyncio.to_thread(self.function)
        return await value if inspect.isawaitable(value) else value


class BlocksThread:
    """Tells whether waiting would hold up the caller's whole thread."""

    def now(self) -> bool:
        return True

    async def awaited(self) -> bool:
        return False


class Sleep(NamedTuple):
    seconds: float

    def now(self) -> None:
        time.sleep(self.seconds)

    async def awaited(self) -> None:
        await asyncio.sleep(self.seconds)


class Wait(NamedTuple):
    """For a future from `signal`."""

    future: Future[Any]

    def now(self) -> Any:
        return self.future.result()

    async def awaited(self) -> Any:
        return await asyncio.wrap_future(self.future)


def signal() -> Future[Any]:
    """A future that many may wait for, and that none of them can cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


# The event loop keeps only weak references to tasks.
_tasks: set[asyncio.Task[Any]] = set()


def _forget(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled():
        task.exception()  # it has reached its waiters by other means


def _start_task(steps: Steps[T]) -> asyncio.Task[T]:
    task = asyncio.create_task(arun(steps))
    _tasks.add(task)
    task.add_done_callback(_forget)
    return task


class Shielded(NamedTuple):
    """Steps that outlive their cancelled caller if others still need them."""

    steps: Steps[Any]
    when_deserted: Callable[[Callable[[], object]], None]  # given a way to cancel the steps
    when_over: Callable[[], None]  # also called if the steps never start

    def now(self) -> Any:
        return run(self.steps)

    async def awaited(self) -> Any:
        task = _start_task(self.steps)
        task.add_done_callback(lambda _: self.when_over())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.when_deserted(partial(task.get_loop().call_soon_threadsafe, task.cancel))
            raise


class Spawn(NamedTuple):
    """Steps that nobody waits for. They must handle their own errors."""

    steps: Steps[None]

    def now(self) -> None:
        in_context = partial(contextvars.copy_context().run, run, self.steps)
        threading.Thread(target=in_context, name="askonce-refresh", daemon=True).start()

    async def awaited(self) -> None:
        _start_task(self.steps)
