"""Caches a generator of text. The whole text is stored, and a hit yields it in one piece."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from functools import partial
from itertools import count, islice, pairwise
from typing import Any, NamedTuple

from askonce.decorators.answers import AnswerLayer
from askonce.decorators.layer import Call
from askonce.engine import Miss
from askonce.replies import is_failure
from askonce.result import Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.steps import Steps, arun, run

# A chunk this long is not repeated at the start of the next by chance.
_TELLING_LENGTH = 12


class _OwnChunk(NamedTuple):
    """A chunk for the stream's first caller alone, since it rests on what may not be shared."""

    chunk: object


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
                with own:
                    yield from map(_unwrapped, own)
                return
            if isinstance(found, Subscription):
                with found:
                    for chunk in found:
                        if isinstance(chunk, _OwnChunk):
                            break
                        yield chunk
                    else:
                        return
                with closing(super().origin(call)()) as source:
                    yield from islice(source, found.position - 1, None)
                return
            hit = self.tailored(found)
        yield hit.value

    async def astream(self, call: Call, fresh: bool) -> AsyncGenerator[Any, None]:
        hit = None if fresh else self.quick(call.subject, call.scope)
        if hit is None:
            own = Subscription(Broadcast(asyncio.get_running_loop()))
            found = await arun(self._begin(call, fresh, own.broadcast))
            if isinstance(found, Miss):
                miss = found
                task = own.broadcast.start(self._arecord(call, miss, own.broadcast))
                task.add_done_callback(lambda _: miss.abandon())  # it may never have run
                async with own:
                    async for chunk in own:
                        yield _unwrapped(chunk)
                return
            if isinstance(found, Subscription):
                async with found:
                    async for chunk in found:
                        if isinstance(chunk, _OwnChunk):
                            break
                        yield chunk
                    else:
                        return
                places = count(1)
                async with aclosing(super().origin(call)()) as source:
                    async for chunk in source:
                        if next(places) >= found.position:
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
            with self.collecting(call, miss.lineage), closing(super().origin(call)()) as source:
                for chunk in source:
                    chunks.append(chunk)
                    yield chunk if miss.lineage.storable else _OwnChunk(chunk)
            run(self.settle(miss, _whole_text(chunks)))

    async def _arecord(self, call: Call, miss: Miss, broadcast: Broadcast) -> None:
        chunks = []
        with miss:
            with self.collecting(call, miss.lineage):
                async with aclosing(super().origin(call)()) as source:
                    async for chunk in source:
                        chunks.append(chunk)
                        broadcast.publish(chunk if miss.lineage.storable else _OwnChunk(chunk))
                        await broadcast.wanted()
            await arun(self.settle(miss, _whole_text(chunks)))

    def origin(self, call: Call) -> Callable[[], Any]:
        """A function that runs the generator to its end, and gives the whole text."""
        start = super().origin(call)
        if self.is_like(inspect.isasyncgenfunction):
            return partial(_drained, start)
        return lambda: _whole_text(list(start()))

    def settle(self, miss: Miss, value: object) -> Steps[Result]:
        if not isinstance(value, str):
            self.warn("yielded something other than a text or its pieces, which is not cached")
        miss.lineage.storable &= isinstance(value, str) and value != ""
        return super().settle(miss, value)


def _unwrapped(chunk: object) -> object:
    return chunk.chunk if isinstance(chunk, _OwnChunk) else chunk


def _whole_text(chunks: list[Any]) -> object:
    """The text of a generator that yields its pieces, or each time the text so far.

    If the chunks are not clearly one or the other, or end in an error, it gives the list of them.
    """
    if not all(isinstance(chunk, str) for chunk in chunks):
        return chunks
    texts = [chunk for chunk in chunks if chunk.strip()]
    if len(texts) > 1 and len(texts[-1]) >= _TELLING_LENGTH and is_failure(texts[-1]):
        return chunks  # the generator caught an error, and reported it
    # The last character may be a cursor.
    repeats = [b.startswith(a[:-1] if len(a) >= _TELLING_LENGTH else a) for a, b in pairwise(texts)]
    if repeats and all(repeats) and len(texts[-1]) > len(texts[0]):
        # "1" and "10" may as well be two pieces.
        return texts[-1] if len(texts) > 2 or texts[0][1:].strip() else chunks
    steps = zip(repeats, pairwise(texts), strict=True)
    grows = [len(a) for repeated, (a, b) in steps if repeated and len(b) > len(a)]
    if 2 * len(grows) >= len(repeats) > 2 or max(grows, default=0) >= _TELLING_LENGTH:
        return chunks
    return "".join(chunks)


async def _drained(start: Callable[[], AsyncGenerator[Any, None]]) -> object:
    return _whole_text([chunk async for chunk in start()])
