"""One stream, read by every caller who asked the same question while it ran.

The stream advances only when a reader wants more, and is closed when the last reader leaves. So a
reader that pauses or leaves never holds up another, and nobody pays for text that nobody reads.
"""

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing
from itertools import count
from typing import Any

from askonce.errors import AskonceError

_SECONDS_TO_TAKE_OVER = 0.5


class _Chunks:
    def __init__(self) -> None:
        self.given_up = False
        self._chunks: list[Any] = []
        self._readers = 1
        self._ended = False
        self._error: Exception | None = None

    def _reached(self, place: int) -> bool:
        return self._ended or place < len(self._chunks)

    def _is_past_the_end(self, place: int) -> bool:
        if place >= len(self._chunks) and self._error:
            raise self._error
        return place >= len(self._chunks)

    def _end(self, error: BaseException | None) -> None:
        """One reader's interrupt is not passed on to the others as their own."""
        if isinstance(error, Exception | None):
            self._error = error
        else:
            self._error = AskonceError("the stream was interrupted")
        self._ended = True


class Broadcast(_Chunks):
    """The first reader advances the stream, in its own thread, unless it stalls or leaves."""

    def __init__(self) -> None:
        super().__init__()
        self._changed = threading.Condition()
        self._context = contextvars.copy_context()
        self._source: Generator[Any, None, None] | None = None
        self._advancing = False
        self._anyone_may = False

    def join(self) -> bool:
        with self._changed:
            self._readers += self._readers > 0
            return self._readers > 0

    def read(self, source: Generator[Any, None, None] | None = None) -> Generator[Any, None, None]:
        """The first reader gives the source. The others have joined."""
        if source is not None:
            self._source = source
        try:
            for place in count():
                if self._takes_turn(place, leads=source is not None):
                    self._advance()
                if self._is_past_the_end(place):
                    return
                yield self._chunks[place]
        finally:
            self._leave()

    def _takes_turn(self, place: int, leads: bool) -> bool:
        with self._changed:
            while not self._reached(place):
                if self._source and not self._advancing and (leads or self._anyone_may):
                    self._advancing = True
                    return True
                if not self._changed.wait(_SECONDS_TO_TAKE_OVER) and not self._advancing:
                    self._anyone_may = True
            return False

    def _advance(self) -> None:
        assert self._source is not None
        try:
            self._chunks.append(self._context.run(self._source.__next__))
        except StopIteration:
            self._end(None)
        except BaseException as error:
            self._end(error)
            raise
        finally:
            with self._changed:
                self._advancing = False
                self._changed.notify_all()

    def _leave(self) -> None:
        with self._changed:
            self._readers -= 1
            self.given_up = True
            is_last = not self._readers
        if is_last and self._source:
            self._context.run(self._source.close)


class AsyncBroadcast(_Chunks):
    """The stream has a task of its own, so that cancelling one reader does not cancel it."""

    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._wanted = asyncio.Event()
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def join(self) -> bool:
        may = self._readers > 0 and self._loop is asyncio.get_running_loop()
        self._readers += may
        return may

    async def read(
        self, source: AsyncGenerator[Any, None] | None = None
    ) -> AsyncGenerator[Any, None]:
        if source is not None:
            self._task = asyncio.create_task(self._pump(source))
        try:
            for place in count():
                while not self._reached(place):
                    self._wanted.set()
                    self._changed.clear()
                    await self._changed.wait()
                if self._is_past_the_end(place):
                    return
                yield self._chunks[place]
        finally:
            self._readers -= 1
            self.given_up = True
            if not self._readers and self._task and self._task.cancel():
                await asyncio.wait([self._task])

    async def _pump(self, source: AsyncGenerator[Any, None]) -> None:
        try:
            async with aclosing(source):
                async for chunk in source:
                    self._chunks.append(chunk)
                    self._wanted.clear()
                    self._changed.set()
                    await self._wanted.wait()
            self._end(None)
        except BaseException as error:
            self._end(error)
        finally:
            self._changed.set()
