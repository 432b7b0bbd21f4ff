"""The way of a request for embeddings or scores: only what is missing goes upstream, once."""

from contextlib import suppress
from functools import partial

from askonce.base import BaseCache
from askonce.engine import Miss, Usage
from askonce.gateway.asgi import JSON, Refused, Reply, Send, respond, sized
from askonce.gateway.documents import Json
from askonce.gateway.headers import ENTRY, cache_status, forwarded, served
from askonce.gateway.planning import BatchPlan
from askonce.gateway.protocols.base import MISSHAPEN, Uncacheable
from askonce.gateway.ready import Keep, Rendered
from askonce.gateway.reply_terms import ReplyTerms, terms_in
from askonce.gateway.standby import Standby
from askonce.gateway.upstream import Upstream, read_up_to
from askonce.kinds import Cause, Tier
from askonce.result import Result
from askonce.runtime.steps import Origin, Steps, arun, blocking, run

# The most inputs, with 4,096 numbers each, spelt out.
_LARGEST_REPLY = 256 * 2**20


class _Unread(Exception):
    """The upstream's reply holds nothing that we can read, and goes to the client as it is."""


class BatchRequest:
    """One request whose inputs are each cached by themselves."""

    def __init__(self, cache: BaseCache, upstream: Upstream, plan: BatchPlan) -> None:
        self._cache = cache
        self._engine = cache.engine
        self._upstream = upstream
        self._plan = plan
        self._results: dict[str, Result] = {}
        self._usage: Json = {}
        self._last: Reply | None = None  # the upstream's
        self._passes_through = False  # whether that is the reply to send

    async def serve(self, keep: Keep | None, send: Send) -> None:
        """Raises `Uncacheable` if the upstream's reply to some of the inputs can't be read.

        `keep` is for a request with one input.
        """
        standby = Standby(send, self._fall_back)
        if found := await standby.watch(self._reply(keep, standby.send)):
            self._results, self._last = found, None
            await respond(send, *await self._assembled())

    async def _fall_back(self) -> dict[str, Result] | None:
        """Only a whole reply can stand in."""
        found = {}
        for text, request in self._plan.requests.items():
            if (hit := await arun(self._engine.fallback.find(request))) is None:
                return None
            found[text] = hit
        return found

    async def _reply(self, keep: Keep | None, send: Send) -> None:
        requests = self._plan.requests
        with suppress(_Unread):
            results = await arun(self._engine.fetch_many([*requests.values()], self._fulfil))
            self._results = dict(zip(requests, results, strict=True))
        passed = self._last if self._passes_through else None
        reply = passed or await self._assembled()
        if keep and self._last is None:
            [result] = self._results.values()
            if result.tier is Tier.EXACT:
                keep(result, Rendered(JSON, reply.body))
        await respond(send, *reply)

    def _fulfil(self, misses: list[Miss]) -> Steps[list[Result]]:
        results: list[Result] = yield Origin(partial(self._fetch, misses))
        return results

    async def _fetch(self, misses: list[Miss]) -> list[Result]:
        """Ask the upstream for the inputs that missed, and settle them."""
        self._plan.envelope.options.require_upstream()
        incoming, inputs = self._plan.envelope.incoming, self._plan.inputs
        texts = [miss.request.question for miss in misses]
        if misses[0].request.shadow:  # it goes as it came, with any repeats among its inputs
            texts = inputs.texts
        if not (whole := texts == inputs.texts):
            items = dict(zip(inputs.texts, inputs.items, strict=True))
            wanted = [items[text] for text in texts]
            asking_for = self._plan.protocol.asking_for
            body = await sized(len(incoming.body), asking_for, incoming.body, wanted)
            incoming = incoming._replace(body=body)
        async with self._upstream.post(incoming) as (status, headers, stream):
            data, complete = await read_up_to(stream, _LARGEST_REPLY)
        if not complete:
            raise Refused(502, f"The upstream's reply is over {_LARGEST_REPLY // 2**20} MB.")
        if self._plan.protocol.provider.refuses_key(status, data):
            await self._upstream.note_refused_key(incoming)
        results = []
        if status == 200:
            terms = terms_in(headers, self._plan.envelope, self._cache)
            results = await arun(blocking(self._settle, misses, texts, data, terms))
        if status == 200 and not (results or whole):
            raise Uncacheable
        self._last, self._passes_through = Reply(status, headers, b""), whole or not results
        if self._passes_through:
            notes = self._notes(results, misses[0].cause, status)
            self._last = Reply(status, [*headers, *notes], data)
        if not results:
            raise _Unread
        return results

    def _settle(
        self, misses: list[Miss], texts: list[str], data: bytes, terms: ReplyTerms
    ) -> list[Result]:
        try:
            outputs = self._plan.protocol.outputs(data)
            tokens = int(outputs.usage.get(self._plan.protocol.tokens_field) or 0)
            values = dict(zip(texts, outputs.values, strict=True))
        except MISSHAPEN:
            return []
        for name, count in outputs.usage.items():
            if isinstance(count, int):
                self._usage[name] = self._usage.get(name, 0) + count
        # Usage is known only for the whole call, so inputs share it by length.
        each = tokens / sum(map(len, texts))
        results = []
        for miss in misses:
            usage = Usage(self._plan.envelope.model, round(each * len(miss.request.question)))
            terms.apply(miss)
            value = values[miss.request.question]
            results.append(run(miss.settle(value, keep=terms.keep, usage=usage)))
        return results

    async def _assembled(self) -> Reply:
        inputs = self._plan.inputs
        values = [self._results[text].value for text in inputs.texts]
        size = sum(map(len, values))
        body = await sized(size, self._plan.protocol.render, values, inputs, self._usage)
        results = list(self._results.values())
        if self._last is not None:
            cause = "partial" if any(results) else results[0].cause or Cause.NEW
            return Reply(200, [*self._last.headers, *self._notes(results, cause, 200)], body)
        if any(result.age is None for result in results):
            return Reply(200, [JSON, cache_status("fwd=miss; collapsed")], body)
        notes = served(min(results, key=lambda result: result.created_at or 0))
        return Reply(200, [JSON, *(n for n in notes if n[0] != ENTRY or len(results) == 1)], body)

    def _notes(self, results: list[Result], cause: str, status: int) -> list[tuple[bytes, bytes]]:
        stored = [r.entry_id for r in results if r.entry_id and not r.hit]
        entry = [(ENTRY, stored[0].encode())] if stored and len(self._plan.requests) == 1 else []
        return [forwarded(cause, status, *["stored"][: len(stored)]), *entry]
