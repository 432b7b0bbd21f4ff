"""The way of a question through the gateway, the same for each protocol.

A hit is rendered from its entry. A miss becomes an `UpstreamCall`, which publishes the upstream's
reply to every client that waits for it, and settles the miss.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from askonce.base import BaseCache
from askonce.engine import Miss
from askonce.errors import StoreError
from askonce.gateway.asgi import (
    JSON,
    QUICK_BYTES,
    Headers,
    Refused,
    Send,
    respond,
    sized,
    start,
    write,
)
from askonce.gateway.calls import ReplyHead, UpstreamCall, UpstreamError, ask_upstream
from askonce.gateway.documents import decode_object
from askonce.gateway.headers import ENTRY, TICKET, for_follower, forwarded, served
from askonce.gateway.planning import Plan, digest
from askonce.gateway.protocols.base import MISSHAPEN, Uncacheable, may_echo
from askonce.gateway.ready import Keep, Rendered
from askonce.gateway.response_ids import Issued, ResponseIds
from askonce.gateway.response_records import PREVIOUS, Asked
from askonce.gateway.standby import Standby
from askonce.gateway.tickets import Tickets
from askonce.gateway.upstream import Upstream
from askonce.kinds import Cause, Tier
from askonce.replies import read_reply
from askonce.result import Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.inline import InlineRunner
from askonce.runtime.steps import Steps, arun

logger = logging.getLogger("askonce.gateway")

# An audit waits for the upstream this long, or so many times as long as the cached answer took.
_AUDIT_SECONDS, _AUDIT_TIMES = 5.0, 3


class Answering:
    """Answers a planned request from the cache or the upstream."""

    def __init__(
        self, cache: BaseCache, upstream: Upstream, ids: ResponseIds, tickets: Tickets
    ) -> None:
        self._cache = cache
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
        standby = Standby(send, partial(self._fall_back, plan))
        if found := await standby.watch(self._reply(asked, keep, standby)):
            plan.outcome = found
            await self._serve(asked, found, None, send)

    async def _fall_back(self, plan: Plan) -> Result | None:
        # Another try had lowered it.
        request = replace(plan.request, max_age=plan.envelope.options.max_age)
        return await arun(self._engine.fallback.find(request))

    async def _reply(self, asked: Asked, keep: Keep | None, standby: Standby[Result]) -> None:
        plan, send, own = asked.plan, standby.send, Broadcast(asyncio.get_running_loop())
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
            call = UpstreamCall(self._cache, self._upstream, plan, found, own)
            if plan.reply_options.kept:
                call.when_stored = partial(self._ids.records.keep_miss, asked)
            call.start()
            relay = _relay(Subscription(own), plan, found.cause, send)
            if found.cause is Cause.AUDIT and found.closest:
                await standby.expect(
                    relay, max(_AUDIT_SECONDS, _AUDIT_TIMES * found.closest.seconds)
                )
            else:
                is_retry = plan.request.max_age != plan.envelope.options.max_age
                await (standby.expect(relay, None) if is_retry else relay)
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
            refresh=partial(ask_upstream, self._cache, self._upstream, plan),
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
            rendered = Rendered(kind, body, renew, ticket, held)
            # The record behind an id may be evicted, so such a reply is made again each second.
            keep(result, rendered._replace(seconds=1) if renew else rendered)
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
        # An unfinished reply makes the server drop the connection, as the upstream did.
        with suppress(Refused):
            async for part in chunks:
                await write(send, tailor(part, options, cause is None) if head.is_stream else part)
            await write(send, b"", more=False)


def _headers(head: ReplyHead, cause: Cause | None) -> Headers:
    if cause is None:
        return [*for_follower(head.headers), forwarded(Cause.NEW, head.status, "collapsed")]
    if head.entry_id is None:
        return [*head.headers, forwarded(cause, head.status)]
    return [*head.headers, forwarded(cause, head.status, "stored"), (ENTRY, head.entry_id.encode())]
