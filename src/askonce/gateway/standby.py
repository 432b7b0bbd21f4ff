"""Serves a request from the cache after all, when its call to the upstream fails."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from askonce.gateway.asgi import Send, unless
from askonce.gateway.outcomes import outcome_of
from askonce.gateway.upstream import UpstreamFailed
from askonce.kinds import Call

T = TypeVar("T")


class _Replaced(Exception):
    """Ends the sending of a failure, as a cached reply takes its place."""


class Standby(Generic[T]):
    """Watches one reply on its way to the client. `find` looks for what could replace it."""

    def __init__(self, send: Send, find: Callable[[], Awaitable[T | None]]) -> None:
        self._send = send
        self._find = find
        self._found: T | None = None
        self._has_begun = False
        self._holds_head = False
        self._head: MutableMapping[str, Any] | None = None

    async def watch(self, work: Awaitable[None]) -> T | None:
        """Run work that replies through `send`. Returns what to serve, if it has sent nothing."""
        try:
            with suppress(_Replaced):
                await work
        except UpstreamFailed:
            if not await self._can_replace():
                raise
        if self._head and not (self._found or await self._can_replace()):
            await self._send(self._head)  # of a stream that broke off before its first event
        return self._found

    async def expect(self, work: Awaitable[None], seconds: float | None) -> None:
        """Run work for a request that the cache could have served, as a part of `watch`.

        Nothing is sent until the reply's body begins. After `seconds` without that, it is given up.
        """

        async def overdue() -> None:
            await asyncio.sleep(seconds or 0)
            if not await self._can_replace():
                await asyncio.Event().wait()

        self._holds_head = True
        await (work if seconds is None else unless(overdue(), work))

    async def send(self, message: MutableMapping[str, Any]) -> None:
        if not self._has_begun:
            status = message.get("status")
            has_failed = status is not None and outcome_of(status) is not Call.OK
            if self._found or (has_failed and await self._can_replace()):
                raise _Replaced
            if status == 200 and self._holds_head:
                self._head = message
                return
            head, self._head, self._has_begun = self._head, None, True
            if head:
                await self._send(head)
        await self._send(message)

    async def _can_replace(self) -> bool:
        found = None if self._has_begun else await self._find()
        self._found = None if self._has_begun else found
        return self._found is not None
