"""One stream, read from its start by every caller who asked for it while it ran."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Self

from askonce.errors import AskonceError
from askonce.runtime.steps import Notifier, Wait, start_task

_SECONDS_TO_TAKE_OVER = 0.5


class Broadcast:
    """Keeps a stream's chunks for its readers, and stops the stream when the last one leaves.

    On an event loop, the stream is a task that calls `publish` (see `start`), so cancelling one
    reader does not cancel it. Among threads, the readers themselves advance a generator (see
    `pull_from`). Either way, a reader that pauses or leaves holds up no other.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.loop = loop
        self.given_up = False  # a reader left before the end, so the stream may be stuck
        self.when_deserted: Callable[[], object] | None = None
        self.readers = 0
        self._chunks: list[Any] = []
        self._ended = False
        self._error: Exception | None = None
        self._waiting: set[Subscription] = set()
        self._lock = threading.Lock()
        self._news = Notifier()
        self._demand = Notifier()
        self._task: asyncio.Task[None] | None = None
        self._advance: Callable[[], Any] | None = None
        self._advancing = threading.Lock()
        self._leader: Subscription | None = None  # while set, only this reader advances

    def publish(self, chunk: object) -> None:
        self._chunks.append(chunk)
        self._waiting.clear()
        self._news.notify()

    def end(self, error: BaseException | None = None) -> None:
        """Only the first call counts. Each reader gets the error after the last chunk."""
        if not self._ended:
            # One reader's interrupt is not passed on to the others as their own.
            interrupted = AskonceError("the stream was interrupted")
            self._error = error if isinstance(error, Exception | None) else interrupted
            self._ended, self.when_deserted = True, None
            self._news.notify()

    def start(self, stream: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run a coroutine that publishes. The broadcast ends with it."""

        def end(task: asyncio.Task[None]) -> None:
            self.end(asyncio.CancelledError() if task.cancelled() else task.exception())

        self._task = task = start_task(stream)
        task.add_done_callback(end)
        self.when_deserted = task.cancel
        return task

    async def wanted(self) -> None:
        """Wait until a reader needs more, so that nobody pays for text that nobody reads."""
        await Wait(self._demand, lambda: self._waiting).awaited()

    async def drain(self) -> None:
        """Wait until all have read everything, and forget it. Nobody can subscribe afterwards."""
        self.given_up = True
        await Wait(self._demand, lambda: len(self._waiting) == self.readers).awaited()
        self._chunks.clear()
        for reader in self._waiting:
            reader.position = 0

    def pull_from(self, source: Generator[Any, None, None], leader: "Subscription") -> None:
        """Let the leader advance the source in its own thread, unless it stalls or leaves."""
        context = contextvars.copy_context()
        self._leader, self._advance = leader, lambda: context.run(source.__next__)
        self.when_deserted = lambda: context.run(source.close)

    def subscribe(self) -> "Subscription | None":
        """Add a reader, who must close the subscription. None if the stream was given up."""
        with self._lock:
            return None if self.given_up else Subscription(self)

    def _may_advance(self, reader: "Subscription") -> bool:
        is_free = self._advance is not None and not self._advancing.locked()
        return is_free and self._leader in (reader, None)

    def _pull(self, reader: "Subscription") -> None:
        """Block until the reader has news, advancing the source if it is the reader's turn."""
        turn = Wait(self._news, lambda: reader.has_news() or self._may_advance(reader))
        while not reader.has_news():
            if not turn.now(_SECONDS_TO_TAKE_OVER):
                if not self._advancing.locked():
                    self._leader = None
            elif self._advance and self._advancing.acquire(blocking=False):
                try:
                    if not reader.has_news():
                        self._chunks.append(self._advance())
                except StopIteration:
                    self.end()
                except BaseException as error:
                    self.end(error)
                    raise
                finally:
                    self._advancing.release()
                    self._news.notify()

    def _leave(self, reader: "Subscription") -> None:
        with self._lock:
            self.readers -= 1
            self.given_up |= not self._ended
            stop = None if self.readers else self.when_deserted
        self._waiting.discard(reader)
        self._demand.notify()
        if stop:
            stop()


class Subscription:
    """One reader's place in a broadcast. Iterate over it, inside `with` or `async with`."""

    def __init__(self, broadcast: Broadcast) -> None:
        self.broadcast = broadcast
        self.position = 0
        broadcast.readers += 1

    def has_news(self) -> bool:
        return self.position < len(self.broadcast._chunks) or self.broadcast._ended

    def _take(self, end: type[Exception]) -> Any:
        if self.position == len(self.broadcast._chunks):
            raise self.broadcast._error or end
        self.position += 1
        return self.broadcast._chunks[self.position - 1]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self.broadcast._pull(self)
        return self._take(StopIteration)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if not self.has_news():
            self.broadcast._waiting.add(self)
            self.broadcast._demand.notify()
            await Wait(self.broadcast._news, self.has_news).awaited()
        return self._take(StopAsyncIteration)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.broadcast._leave(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Leave. The last reader also waits until the stream's task has cleaned up."""
        self.broadcast._leave(self)
        if not self.broadcast.readers and self.broadcast._task:
            await asyncio.wait([self.broadcast._task])
