"""The way of a question through the gateway, the same for each protocol.

A hit is rendered from its entry. A miss becomes an `UpstreamCall`, which publishes the upstream's
reply to every client that waits for it, and settles the miss.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

from askonce.base import BaseCache
from askonce.engine import Miss
from askonce.errors import StoreError
from askonce.gateway.asgi import (
    JSON,
    LARGEST_BODY,
    QUICK_BYTES,
    Headers,
    Refused,
    Reply,
    Send,
    respond,
    sized,
    start,
    write,
)
from askonce.gateway.documents import Json, decode_object
from askonce.gateway.framing import Framer
from askonce.gateway.headers import ENTRY, TICKET, for_follower, forwarded, served
from askonce.gateway.planning import Incoming, Plan, digest
from askonce.gateway.protocols.base import MISSHAPEN, Assembler, Uncacheable, may_echo
from askonce.gateway.ready import Rendered
from askonce.gateway.response_ids import Issued, ResponseIds
from askonce.gateway.response_records import PREVIOUS, Asked
from askonce.gateway.tickets import Tickets
from askonce.gateway.upstream import Body, Upstream, read_up_to
from askonce.kinds import Cause, Tier
from askonce.replies import for_another_prompt, read_reply
from askonce.result import Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.inline import InlineRunner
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


# Keeps an exact hit's reply ready to send again.
Keep: TypeAlias = Callable[[Result, Rendered], None]


class Answering:
    """Answers a planned request from the cache or the upstream."""

    def __init__(
        self, cache: BaseCache, upstream: Upstream, ids: ResponseIds, tickets: Tickets
    ) -> None:
        self._engine = cache.engine
        self._upstream = upstream
        self._ids = ids
        self._tickets = tickets
        self._inline = InlineRunner(cache.engine.settings.encoder_timeout)

    async def answer(self, plan: Plan, body: bytes, keep: Keep | None, send: Send) -> None:
        """Send the reply. Raises `Uncacheable` if the request must pass through after all.

        `body` is the one that was planned.
        """
        asked, records = Asked(plan, body, self._engine.transcripts.position()), self._ids.records
        needs_the_store = plan.reply_options.kept and not records.alone
        if needs_the_store and not await sized(len(body), records.may_store, asked):
            request = plan.request
            self._engine.count_bypass(Cause.BYPASSED, request.shadow, request.tags)
            raise Uncacheable  # only the provider can give it an id that works on every worker
        own = Broadcast(asyncio.get_running_loop())
        try:
            found = await arun(self._look_up(asked, own))
        except UpstreamError as failure:
            status, headers, body = failure.reply
            note = forwarded(Cause.NEW, status, "collapsed")
            return await respond(send, status, [*for_follower(headers), note], body)
        plan.outcome = None if isinstance(found, Subscription) else found
        if isinstance(found, Result):
            if not found.hit:
                plan.envelope.options.require_upstream()
            await self._serve(asked, found, keep, send)
        elif isinstance(found, Subscription):
            await _relay(found, plan, None, send)
        elif found.bypassed or not plan.request.store:
            with found:
                incoming = plan.envelope.incoming
                await self._upstream.relay("POST", incoming, incoming.body, send, found.cause)
        else:
            call = UpstreamCall(self._upstream, plan, found, own)
            if plan.reply_options.kept:
                call.when_stored = partial(records.keep_miss, asked)
            call.start()
            await _relay(Subscription(own), plan, found.cause, send)
        return None

    def _look_up(self, asked: Asked, own: Broadcast) -> Steps[Result | Miss | Subscription]:
        plan, options = asked.plan, asked.plan.reply_options
        if len(asked.body) <= QUICK_BYTES:
            plan.request.inline = self._inline
        if plan.envelope.options.only_if_cached:
            return self._engine.get(plan.request)
        # A live stream bears its caller's id, and may go on to repeat that caller's ignored text.
        may_be_heard = options.stream and not (options.kept or plan.parts.ignored)
        may_be_heard &= options.framing is plan.protocol.framing and PREVIOUS not in options.echo
        return self._engine.begin(
            plan.request,
            stream=own if may_be_heard else None,
            refresh=partial(ask_upstream, self._upstream, plan),
        )

    async def _serve(self, asked: Asked, result: Result, keep: Keep | None, send: Send) -> None:
        plan, renew, held = asked.plan, None, 0
        value, options = result.value, plan.reply_options
        try:
            is_borrowed = _is_borrowed(plan, result)
            if options.kept or (is_borrowed and plan.protocol.has_own_ids):
                size = len(asked.body) + len(value)
                reply, renew, held = await sized(size, self._issue, asked, result, is_borrowed)
                body = await sized(len(value), plan.protocol.body, reply, options)
            else:
                body = await sized(len(value), plan.protocol.render, value, options, is_borrowed)
        except (StoreError, *MISSHAPEN) as error:
            logger.warning("A stored reply can't be sent as asked: %s", type(error).__name__)
            raise Uncacheable from None
        kind = options.framing.content_type if options.stream else JSON
        is_personal = may_echo(value, options.echo.keys() - {"instructions"})
        envelope = plan.envelope
        reporter = digest(bearer := envelope.incoming.bearer, envelope.users, envelope.owner_tags)
        ticket = self._tickets.for_hit(bearer, result, reporter)
        if keep and result.tier is Tier.EXACT and not is_personal:
            keep(result, Rendered(kind, body, renew, ticket, held))
        await respond(send, 200, [kind, *served(result), (TICKET, ticket())], body)

    def _issue(self, asked: Asked, result: Result, is_borrowed: bool) -> Issued:
        plan, value = asked.plan, result.value
        reply = plan.protocol.served(value, plan.reply_options, is_borrowed)
        # An agent sends a call back whole, and its next step hits only if the call is unchanged.
        return self._ids.issue(
            asked, result, reply, own_items=is_borrowed or not _calls_a_tool(value)
        )


def _is_borrowed(plan: Plan, result: Result) -> bool:
    """Whether the reply may have been written for another prompt than this request's."""
    if result.tier is not Tier.EXACT:
        return True
    # A call that the model chose needs its reasoning. If it has any, its prompt was this very one.
    return bool(plan.parts.ignored) and (plan.form.forced or not _calls_a_tool(result.value))


def _calls_a_tool(value: bytes) -> bool:
    reply = read_reply(decode_object(value))
    return bool(reply and reply.calls)


async def _relay(chunks: Subscription, plan: Plan, cause: Cause | None, send: Send) -> None:
    """Send a call's reply to one client. A client with no cause follows another's miss."""
    with chunks:
        head: ReplyHead = await anext(chunks)
        await start(send, head.status, _headers(head, cause))
        tailor, options = plan.protocol.tailor, plan.reply_options
        tailors = head.is_stream and not plan.request.shadow
        # An unfinished reply makes the server drop the connection, as the upstream did.
        with suppress(Refused):
            async for part in chunks:
                await write(send, tailor(part, options, cause is None) if tailors else part)
            await write(send, b"", more=False)


def _headers(head: ReplyHead, cause: Cause | None) -> Headers:
    if cause is None:
        return [*for_follower(head.headers), forwarded(Cause.NEW, head.status, "collapsed")]
    if head.entry_id is None:
        return [*head.headers, forwarded(cause, head.status)]
    return [*head.headers, forwarded(cause, head.status, "stored"), (ENTRY, head.entry_id.encode())]


def ask_upstream(upstream: Upstream, plan: Plan, miss: Miss) -> Steps[ReplyHead | None]:
    """Settle a miss that no client waits for, as when refreshing or warming."""
    call = UpstreamCall(upstream, plan, miss, Broadcast())
    yield Origin(call.run)
    return call.head


class UpstreamCall:
    """One call to the upstream for a miss: published as it arrives, and stored if it ends well."""

    def __init__(self, upstream: Upstream, plan: Plan, miss: Miss, broadcast: Broadcast) -> None:
        self.head: ReplyHead | None = None
        self.when_stored: Callable[[Result, Json], Awaitable[None]] | None = None
        self._upstream = upstream
        self._plan = plan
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
            if not (self._plan.reply_options.usage or self._plan.request.shadow):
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
        steps = self._miss.settle(
            protocol.stored(reply, plan.reply_options.echo.keys() & {"instructions", PREVIOUS}),
            keep=said.ended and said.is_worth_keeping(plan.form),
            usage=protocol.usage(reply, plan.envelope.model),
            exact_only=said.is_exact_only(plan.form, plan.request.question),
        )
        result = await arun(steps)
        if result.entry_id and self.when_stored:
            await self.when_stored(result, reply)
        return result.entry_id
