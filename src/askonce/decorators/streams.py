"""Caches a generator of text. The whole text is stored, and a hit yields it in one piece."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from functools import partial
from typing import Any

from askonce.decorators.answers import AnswerLayer
from askonce.decorators.layer import Call
from askonce.engine import Miss
from askonce.result import Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.steps import Steps, arun, run


class StreamLayer(AnswerLayer):
    """A generator function under `@cache.answers`."""

    # A stream's readers may all pause, so only a caller who can advance it may wait for it.
    waits_for_others = False

    def stream(self, call: Call, fresh: bool) -> Generator[Any, None, None]:
        hit = None if fresh else self.quick(call.subject, call.scope)
        if hit is None:
            own = Subscription(Broadcast())
            found = run(self._begin(call, fresh, own.broadcast))
            if isinstance(found, Miss):
                own.broadcast.pull_from(self._record(call, found), own)
                found = own
            if isinstance(found, Subscription):
                with found:
                    yield from found
                return
            hit = self.tailored(found)
        yield hit.value

    async def astream(self, call: Call, fresh: bool) -> AsyncGenerator[Any, None]:
        hit = None if fresh else self.quick(call.subject, call.scope)
        if hit is None:
            own = Subscription(Broadcast(asyncio.get_running_loop()))
            found = await arun(self._begin(call, fresh, own.broadcast))
            if isinstance(found, Miss):
                miss, found = found, own
                task = own.broadcast.start(self._arecord(call, miss, own.broadcast))
                task.add_done_callback(lambda _: miss.abandon())  # it may never have run
            if isinstance(found, Subscription):
                async with found:
                    async for chunk in found:
                        yield chunk
                return
            hit = self.tailored(found)
        yield hit.value

    def _begin(
        self, call: Call, fresh: bool, own: Broadcast
    ) -> Steps[Result | Miss | Subscription]:
        request, refresh = self.request(call, fresh), self.refresher(call)
        return self.cache.engine.begin(request, refresh=refresh, stream=own, lease=False)

    def _record(self, call: Call, miss: Miss) -> Generator[Any, None, None]:
        chunks = []
        with miss:
            with miss.lineage.collecting(), closing(super().origin(call)()) as source:
                for chunk in source:
                    chunks.append(chunk)
                    yield chunk
            run(self.settle(miss, _joined(chunks)))

    async def _arecord(self, call: Call, miss: Miss, broadcast: Broadcast) -> None:
        chunks = []
        with miss:
            with miss.lineage.collecting():
                async with aclosing(super().origin(call)()) as source:
                    async for chunk in source:
                        chunks.append(chunk)
                        broadcast.publish(chunk)
                        await broadcast.wanted()
            await arun(self.settle(miss, _joined(chunks)))

    def origin(self, call: Call) -> Callable[[], Any]:
        """A function that runs the generator to its end, and gives the whole text."""
        start = super().origin(call)
        if self.is_like(inspect.isasyncgenfunction):
            return partial(_drained, start)
        return lambda: _joined(list(start()))

    def settle(self, miss: Miss, value: object) -> Steps[Result]:
        if not isinstance(value, str):
            self.warn("yields something other than text, so its streams are not cached")
        miss.lineage.storable &= isinstance(value, str) and value != ""
        return super().settle(miss, value)


def _joined(chunks: list[Any]) -> object:
    return "".join(chunks) if all(isinstance(chunk, str) for chunk in chunks) else chunks


async def _drained(start: Callable[[], AsyncGenerator[Any, None]]) -> object:
    return _joined([chunk async for chunk in start()])
