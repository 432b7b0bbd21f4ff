"""A call to the upstream for a miss: it publishes the reply, and settles the miss."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from askonce.base import BaseCache
from askonce.engine import Miss
from askonce.gateway.asgi import (
    LARGEST_BODY,
    Headers,
    Refused,
    Reply,
    sized,
)
from askonce.gateway.documents import Json, decode_object
from askonce.gateway.framing import Framer
from askonce.gateway.planning import Incoming, Plan
from askonce.gateway.protocols.base import MISSHAPEN, Assembler
from askonce.gateway.reply_terms import ReplyTerms, terms_in
from askonce.gateway.response_records import PREVIOUS
from askonce.gateway.upstream import Body, Upstream, read_up_to
from askonce.replies import for_another_prompt, read_reply
from askonce.result import Result
from askonce.runtime.broadcast import Broadcast
from askonce.runtime.steps import Origin, Steps, arun, start_task

logger = logging.getLogger("askonce.gateway")

# Clients hang up at the terminator. Reading on to the end lets the connection be used again.
_SECONDS_TO_FINISH = 1.0


class ReplyHead(NamedTuple):
    """The first chunk of a call's broadcast. The later ones are parts of the body."""

    status: int
    headers: Headers
    is_stream: bool = False  # each part is one or more frames
    entry_id: str | None = None


class UpstreamError(Exception):
    """The upstream's error reply, on its way to those who waited for the call."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


def ask_upstream(
    cache: BaseCache, upstream: Upstream, plan: Plan, miss: Miss
) -> Steps[ReplyHead | None]:
    """Settle a miss that no client waits for, as when refreshing or warming."""
    call = UpstreamCall(cache, upstream, plan, miss, Broadcast())
    yield Origin(call.run)
    return call.head


class UpstreamCall:
    """One call to the upstream for a miss: published as it arrives, and stored if it ends well."""

    def __init__(
        self, cache: BaseCache, upstream: Upstream, plan: Plan, miss: Miss, broadcast: Broadcast
    ) -> None:
        self.head: ReplyHead | None = None
        self.when_stored: Callable[[Result, Json], Awaitable[None]] | None = None
        self._upstream = upstream
        self._cache = cache
        self._plan = plan
        self._terms = ReplyTerms()
        self._miss = miss
        self._broadcast = broadcast
        self._assembler: Assembler | None = plan.protocol.assembler(plan.reply_options.framing)
        self._answered = False
        self._size = 0

    def start(self) -> None:
        """Run for as long as any client reads the reply or waits for the answer."""
        task = start_task(self.run())
        task.add_done_callback(lambda _: self._end())  # a task may be cancelled before it runs

        def cancel() -> None:
            task.get_loop().call_later(_SECONDS_TO_FINISH if self._answered else 0, task.cancel)

        self._broadcast.when_deserted = partial(self._miss.when_deserted, cancel)

    async def run(self) -> None:
        incoming, protocol = self._plan.envelope.incoming, self._plan.protocol
        try:
            if not self._plan.reply_options.usage:
                # The entry should serve callers who want the usage, too.
                body = await sized(len(incoming.body), protocol.asking_for_usage, incoming.body)
                if await self._ask(incoming._replace(body=body), altered=True):
                    return
            await self._ask(incoming, altered=False)
        except Refused as refusal:
            if self.head is None:
                self._fail(protocol.provider.refusing(refusal))
        except Exception as error:  # its message may quote the reply
            logger.error("The call to the upstream went wrong: %s", type(error).__name__)
        finally:
            self._end()

    def _end(self) -> None:
        self._miss.abandon()
        given_up = Refused(502, "The call to the upstream was given up.")
        self._broadcast.end(None if self._answered else given_up)

    async def _ask(self, incoming: Incoming, *, altered: bool) -> bool:
        """Make the call. False if the upstream refuses our alteration of the request."""
        protocol, framing = self._plan.protocol, self._plan.reply_options.framing
        async with self._upstream.post(incoming) as (status, headers, body):
            self._terms = terms_in(headers, self._plan.envelope, self._cache)
            if status == 200 and framing.sign in dict(headers).get(b"content-type", b""):
                await self._publish_stream(headers, body)
                return True
            data, whole = await read_up_to(body, LARGEST_BODY)
            if not whole:
                self._open(ReplyHead(status, headers))
                await self._publish_rest(data, body)
            elif altered and status in (400, 422) and protocol.refuses_usage(data):
                return False
            elif status != 200:
                if protocol.provider.refuses_key(status, data):
                    await self._upstream.note_refused_key(incoming)
                self._fail(Reply(status, headers, data))
            else:
                self._publish(Reply(status, headers, data), await self._keep_plain(data))
        return True

    def _open(self, head: ReplyHead) -> None:
        self.head = head
        self._broadcast.publish(head)

    def _fail(self, reply: Reply) -> None:
        self._miss.fail(UpstreamError(reply))
        self._publish(reply, None)

    def _publish(self, reply: Reply, entry_id: str | None) -> None:
        length = (b"content-length", b"%d" % len(reply.body))
        self._open(ReplyHead(reply.status, [*reply.headers, length], entry_id=entry_id))
        self._broadcast.publish(reply.body)
        self._broadcast.end()

    async def _publish_stream(self, headers: Headers, body: Body) -> None:
        self._open(ReplyHead(200, headers, is_stream=True))
        framer = Framer(self._plan.reply_options.framing)
        while self._size <= LARGEST_BODY and (chunk := await body.readany()):
            self._size += len(chunk)
            if frames := framer.feed(chunk):
                # Stored before the terminator is sent, so that the caller's next request hits.
                await self._assemble(frames)
                self._broadcast.publish(frames)
        if self._size <= LARGEST_BODY:
            await self._assemble(bytes(framer.rest), last=True)
        await self._publish_rest(bytes(framer.rest), body)

    async def _publish_rest(self, data: bytes, body: Body) -> None:
        """Pass on what can't be stored, without holding it."""
        self._miss.abandon()
        self._broadcast.publish(data)
        while chunk := await body.readany():
            await self._broadcast.drain()
            self._broadcast.publish(chunk)
        self._broadcast.end()

    async def _assemble(self, frames: bytes, last: bool = False) -> None:
        try:
            if self._assembler and (reply := self._assembler.feed(frames, last)):
                self._assembler = None
                await self._keep(reply)
                self._answered = True
        except MISSHAPEN as error:
            self._assembler = None
            logger.debug("A stream is not stored: %s", type(error).__name__)

    async def _keep_plain(self, data: bytes) -> str | None:
        with suppress(*MISSHAPEN):
            return await self._keep(await sized(len(data), decode_object, data))
        return None

    async def _keep(self, reply: Json) -> str | None:
        """Settle the miss with a whole reply. Returns the entry's id, if it was stored."""
        plan, protocol, said = self._plan, self._plan.protocol, read_reply(reply)
        if said is None:
            raise ValueError("not a reply")
        if plan.context and said.calls and not plan.form.forced:
            plan.context.rests_on_all = for_another_prompt(reply) != reply
        self._terms.apply(self._miss)
        steps = self._miss.settle(
            protocol.stored(reply, plan.reply_options.echo.keys() & {"instructions", PREVIOUS}),
            keep=self._terms.keep and said.ended and said.is_worth_keeping(plan.form),
            usage=protocol.usage(reply, plan.envelope.model),
            exact_only=said.is_exact_only(plan.form, plan.request.question),
        )
        result = await arun(steps)
        if result.entry_id and self.when_stored:
            await self.when_stored(result, reply)
        return result.entry_id
