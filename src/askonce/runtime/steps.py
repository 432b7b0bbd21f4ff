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
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeAlias, TypeVar

from askonce.errors import SettingError

T = TypeVar("T")
P = ParamSpec("P")


class Effect(Protocol):
    """Something that steps wait for: `now` does it in this thread, `awaited` on an event loop."""

    def now(self) -> Any: ...

    async def awaited(self) -> Any: ...


Steps: TypeAlias = Generator[Effect, Any, T]


def run(steps: Steps[T]) -> T:
    """Run steps to their end in this thread, and return their result."""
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
    """Run steps to their end without blocking the event loop."""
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
    """A thread pool of our own, so that a slow store can't use up the application's."""
    return ThreadPoolExecutor(64, "askonce")


class Blocking(NamedTuple):
    """Call a function of ours that may wait for the store or the encoder."""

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
    """Call the user's function. Async callers may give a coroutine function or a plain one."""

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


class Notifier:
    """Wakes the threads and tasks that `Wait` on it. Notify after changing what they test."""

    __slots__ = ("waiters",)

    def __init__(self) -> None:
        self.waiters: list[Callable[[], object]] = []

    def notify(self) -> None:
        for _ in range(len(self.waiters)):
            # Another thread may have woken the waiter, or its event loop may have closed.
            with suppress(IndexError, RuntimeError):
                self.waiters.pop(0)()


class Wait(NamedTuple):
    """Wait until `test` passes. It is tried again each time that the notifier notifies."""

    notifier: Notifier
    test: Callable[[], object]

    def now(self, timeout: float = -1) -> bool:
        """False if no notification came for `timeout` seconds."""
        while not self.test():
            asleep = threading.Lock()
            asleep.acquire()
            self.notifier.waiters.append(asleep.release)
            if not self.test() and not asleep.acquire(timeout=timeout):
                with suppress(ValueError):
                    self.notifier.waiters.remove(asleep.release)
                return False
        return True

    async def awaited(self) -> None:
        while not self.test():
            woken = asyncio.get_running_loop().create_future()
            self.notifier.waiters.append(partial(_wake, woken, threading.get_ident()))
            if not self.test():
                await woken


def _wake(future: asyncio.Future[None], thread: int) -> None:
    if thread != threading.get_ident():
        future.get_loop().call_soon_threadsafe(_wake, future, thread)
    elif not future.done():
        future.set_result(None)


# The event loop keeps only weak references to tasks.
_tasks: set[asyncio.Task[Any]] = set()


def _forget(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled():
        task.exception()  # it has reached its waiters by other means


def start_task(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that runs to its end even if nobody keeps it or reads its error."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_forget)
    return task


class Shielded(NamedTuple):
    """Run steps that outlive their cancelled caller if others still need them."""

    steps: Steps[Any]
    when_deserted: Callable[[Callable[[], object]], None]  # given a way to cancel the steps
    when_over: Callable[[], None]  # also called if the steps never start

    def now(self) -> Any:
        return run(self.steps)

    async def awaited(self) -> Any:
        task = start_task(arun(self.steps))
        task.add_done_callback(lambda _: self.when_over())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.when_deserted(partial(task.get_loop().call_soon_threadsafe, task.cancel))
            raise


class Spawn(NamedTuple):
    """Start steps that nobody waits for. They must handle their own errors."""

    steps: Steps[None]

    def now(self) -> None:
        in_context = partial(contextvars.copy_context().run, run, self.steps)
        threading.Thread(target=in_context, name="askonce-refresh", daemon=True).start()

    async def awaited(self) -> None:
        start_task(arun(self.steps))
