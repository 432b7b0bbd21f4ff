"""The way of an embedding request: only what is missing goes upstream, once."""

from contextlib import ExitStack

from askonce.base import BaseCache
from askonce.engine import Miss, Usage
from askonce.gateway.asgi import JSON, Refused, Reply, sized
from askonce.gateway.documents import Json, with_field
from askonce.gateway.headers import ENTRY, cache_status, forwarded, served
from askonce.gateway.planning import BatchPlan
from askonce.gateway.protocols import embeddings
from askonce.gateway.protocols.base import MISSHAPEN, Uncacheable
from askonce.gateway.upstream import Upstream, read_up_to
from askonce.kinds import Cause
from askonce.result import Result
from askonce.runtime.steps import arun, blocking, run

# The most inputs, with 4,096 numbers each, spelt out.
_LARGEST_REPLY = 256 * 2**20


class Batch:
    def __init__(self, cache: BaseCache, upstream: Upstream, plan: BatchPlan) -> None:
        self._flow = cache.engine
        self._upstream = upstream
        self._plan = plan
        self._results: dict[str, Result] = {}
        self._usage: Json = {}
        self._last: Reply | None = None  # the upstream's

    async def reply(self) -> Reply:
        """Inputs that others are embedding are waited for last, with no miss of ours held.

        Otherwise two batches could wait for each other. Raises `Uncacheable` if the upstream's
        reply to a part of the inputs can't be taken apart.
        """
        pending, waits = list(self._plan.requests.values()), False
        while pending:
            with ExitStack() as held:
                first = [await arun(self._flow.begin(pending[0]))] if waits else []
                misses = [held.enter_context(found) for found in first if isinstance(found, Miss)]
                rest = await arun(self._flow.begin_many(pending[len(first) :]))
                misses += [held.enter_context(found) for found in rest if isinstance(found, Miss)]
                for request, found in zip(pending, [*first, *rest], strict=True):
                    if isinstance(found, Result):
                        self._results[request.question] = found
                if misses and (untouched := await self._fetch(misses)):
                    return untouched
            pending, waits = [r for r in pending if r.question not in self._results], True
        return await self._assembled()

    async def _fetch(self, misses: list[Miss]) -> Reply | None:
        """Settles the misses. Returns the upstream's reply if that is the one to send."""
        incoming, inputs = self._plan.incoming, self._plan.inputs
        texts = [miss.request.question for miss in misses]
        if not (whole := texts == inputs.texts):
            items = dict(zip(inputs.texts, inputs.items, strict=True))
            wanted = [items[text] for text in texts]
            body = await sized(len(incoming.body), with_field, incoming.body, "input", wanted)
            incoming = incoming._replace(body=body)
        async with self._upstream.post(incoming) as (status, headers, stream):
            data, complete = await read_up_to(stream, _LARGEST_REPLY)
        if not complete:
            raise Refused(502, f"The upstream's reply is over {_LARGEST_REPLY // 2**20} MB.")
        self._last = Reply(status, headers, b"")
        settled = status == 200 and await arun(blocking(self._settle, misses, data))
        if status == 200 and not (settled or whole):
            raise Uncacheable
        if settled and not whole:
            return None
        return Reply(status, [*headers, *self._notes(misses[0].cause, status)], data)

    def _settle(self, misses: list[Miss], data: bytes) -> bool:
        try:
            vectors = embeddings.vectors_in(data, len(misses))
            tokens = int(vectors.usage.get("prompt_tokens") or 0)
        except MISSHAPEN:
            return False
        for name, count in vectors.usage.items():
            if isinstance(count, int):
                self._usage[name] = self._usage.get(name, 0) + count
        # Usage is known only for the whole call, so inputs share it by length.
        length = sum(len(miss.request.question) for miss in misses)
        for miss, value in zip(misses, vectors.values, strict=True):
            text = miss.request.question
            usage = Usage(self._plan.model, round(tokens * len(text) / length))
            self._results[text] = run(miss.settle(value, usage=usage))
        return True

    async def _assembled(self) -> Reply:
        inputs = self._plan.inputs
        values = [self._results[text].value for text in inputs.texts]
        size = sum(map(len, values))
        body = await sized(size, embeddings.render, values, inputs.as_base64, self._usage)
        results = list(self._results.values())
        if self._last is not None:
            cause = "partial" if any(results) else results[0].cause or Cause.NEW
            return Reply(200, [*self._last.headers, *self._notes(cause, 200)], body)
        if any(result.age is None for result in results):
            return Reply(200, [JSON, cache_status("fwd=miss; collapsed")], body)
        notes = served(min(results, key=lambda result: result.created_at or 0))
        return Reply(200, [JSON, *(n for n in notes if n[0] != ENTRY or len(results) == 1)], body)

    def _notes(self, cause: str, status: int) -> list[tuple[bytes, bytes]]:
        stored = [r.entry_id for r in self._results.values() if r.entry_id and not r.hit]
        entry = [(ENTRY, stored[0].encode())] if stored and len(self._plan.requests) == 1 else []
        return [forwarded(cause, status, *["stored"][: len(stored)]), *entry]
