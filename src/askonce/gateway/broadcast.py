"""One upstream reply, heard from its start by every caller who waits for it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from askonce.gateway.asgi import Headers


class Head(NamedTuple):
    status: int
    headers: Headers
    is_stream: bool = False  # the parts are frames
    entry_id: str | None = None


class Listener:
    def __init__(self) -> None:
        self.heard = 0
        self.news = asyncio.Event()


class Broadcast:
    """It keeps all its parts for late comers, until the speaker calls `drain`."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.ended = False
        self.complete = False
        self.given_up = False
        self.when_deserted: Callable[[], object] | None = None
        self._parts: list[bytes] = []
        self._listeners: set[Listener] = set()
        self._progress = asyncio.Event()

    @property
    def deserted(self) -> bool:
        return not self._listeners

    def open(self, head: Head) -> None:
        self.head = head
        self._wake()

    def publish(self, parts: list[bytes]) -> None:
        self._parts += parts
        self._wake()

    def end(self, *, complete: bool) -> None:
        if not self.ended:
            self.ended, self.complete, self.when_deserted = True, complete, None
            self._wake()

    async def drain(self) -> None:
        """Wait until all have heard everything, and forget it. Nobody may join afterwards."""
        while any(listener.heard < len(self._parts) for listener in self._listeners):
            self._progress.clear()
            await self._progress.wait()
        self._parts.clear()
        for listener in self._listeners:
            listener.heard = 0

    def _wake(self) -> None:
        for listener in self._listeners:
            listener.news.set()

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        listener = Listener()
        self._listeners.add(listener)
        try:
            yield listener
        finally:
            self._listeners.remove(listener)
            self.given_up |= not self.ended
            self._progress.set()
            if self.deserted and self.when_deserted:
                self.when_deserted()

    async def opening(self, listener: Listener) -> Head | None:
        while self.head is None and not self.ended:
            listener.news.clear()
            await listener.news.wait()
        return self.head

    async def parts(self, listener: Listener) -> AsyncIterator[list[bytes]]:
        while listener.heard < len(self._parts) or not self.ended:
            if unheard := self._parts[listener.heard :]:
                listener.heard += len(unheard)
                self._progress.set()
                yield unheard
            else:
                listener.news.clear()
                await listener.news.wait()
