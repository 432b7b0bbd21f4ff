"""Caches a generator of text. The whole text is stored, and a hit yields it in one piece."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from functools import partial
from typing import Any

from askonce.decorators.answers import AnswerLayer
from askonce.decorators.broadcast import AsyncBroadcast, Broadcast
from askonce.decorators.layer import Call
from askonce.engine import Miss, Ride
from askonce.result import Result
from askonce.runtime.steps import Steps, arun, run


class StreamLayer(AnswerLayer):
    # A stream's readers may all pause, so only a caller who can advance it may wait for it.
    waits_for_others = False

    def stream(self, call: Call, fresh: bool) -> Generator[Any, None, None]:
        if not fresh and (hit := self.quick(call.subject, call.scope)):
            yield hit.value
            return
        ours = Broadcast()
        found = run(self._open(call, fresh, ours))
        if isinstance(found, Result):
            yield found.value
        else:
            yield from (
                ours.read(self._record(call, found)) if isinstance(found, Miss) else found.read()
            )

    async def astream(self, call: Call, fresh: bool) -> AsyncGenerator[Any, None]:
        if not fresh and (hit := self.quick(call.subject, call.scope)):
            yield hit.value
            return
        ours = AsyncBroadcast()
        found = await arun(self._open(call, fresh, ours))
        if isinstance(found, Result):
            yield found.value
            return
        chunks = ours.read(self._arecord(call, found)) if isinstance(found, Miss) else found.read()
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    def _open(self, call: Call, fresh: bool, ours: Any) -> Steps[Any]:
        """A hit, a miss, or another caller's broadcast that we have joined."""
        found = yield from self.begin(call, fresh, live=ours)
        if not isinstance(found, Ride):
            return found
        theirs: Any = found.live
        if isinstance(theirs, type(ours)) and theirs.join():
            return theirs
        return (yield from self.begin(call, fresh))

    def _record(self, call: Call, miss: Miss) -> Generator[Any, None, None]:
        chunks = []
        with miss:
            with miss.lineage.collecting(), closing(super().origin(call)()) as source:
                for chunk in source:
                    chunks.append(chunk)
                    yield chunk
            run(self.settle(miss, _joined(chunks)))

    async def _arecord(self, call: Call, miss: Miss) -> AsyncGenerator[Any, None]:
        chunks = []
        with miss:
            with miss.lineage.collecting():
                async with aclosing(super().origin(call)()) as source:
                    async for chunk in source:
                        chunks.append(chunk)
                        yield chunk
            await arun(self.settle(miss, _joined(chunks)))

    def origin(self, call: Call) -> Callable[[], Any]:
        """For callers that want the whole text at once."""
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
