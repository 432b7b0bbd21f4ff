"""The way of a question through the gateway, the same for each protocol."""

import asyncio
import logging
from functools import partial

from askonce.base import BaseCache
from askonce.engine import Miss, Ride
from askonce.gateway.asgi import EVENT_STREAM, JSON, Refused, Send, respond, sized, start, write
from askonce.gateway.broadcast import Broadcast, Head
from askonce.gateway.call import Call, Failed
from askonce.gateway.headers import ENTRY, for_follower, forwarded, served
from askonce.gateway.planning import Plan
from askonce.gateway.protocols.base import MISSHAPEN, Uncacheable, may_echo
from askonce.gateway.ready import ReadyReplies
from askonce.gateway.upstream import Upstream
from askonce.kinds import Cause, Tier
from askonce.result import Result
from askonce.runtime.steps import Origin, Steps, arun

logger = logging.getLogger("askonce.gateway")


class Answering:
    def __init__(self, cache: BaseCache, upstream: Upstream, ready: ReadyReplies) -> None:
        self._engine = cache.engine
        self._upstream = upstream
        self._ready = ready
        self._calls: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly

    async def answer(self, plan: Plan, key: bytes | None, send: Send) -> None:
        """`key` names the request among the ready replies."""
        broadcast = Broadcast()
        steps = self._engine.begin(
            plan.request,
            live=broadcast if plan.wishes.stream else None,
            refresh=partial(self._refresh, plan),
        )
        try:
            found = await arun(steps)
        except Failed as failure:
            status, headers, body = failure.reply
            note = forwarded(Cause.NEW, status, "collapsed")
            return await respond(send, status, [*for_follower(headers), note], body)
        if isinstance(found, Result):
            return await self._serve(plan, key, found, send)
        return await self._forward(plan, found, broadcast, send)

    async def _serve(self, plan: Plan, key: bytes | None, result: Result, send: Send) -> None:
        value, wishes = result.value, plan.wishes
        try:
            body = await sized(len(value), plan.protocol.render, value, wishes)
        except MISSHAPEN as error:
            logger.warning("A stored reply can't be sent as asked: %s", type(error).__name__)
            raise Uncacheable from None
        kind = EVENT_STREAM if wishes.stream else JSON
        personal = wishes.echo and may_echo(value)
        if key and result.tier is Tier.EXACT and plan.request.max_age is None and not personal:
            self._ready.keep(key, plan.request.address, result, kind, body)
        await respond(send, 200, [kind, *served(result)], body)

    async def _forward(self, plan: Plan, found: Miss | Ride, own: Broadcast, send: Send) -> None:
        if isinstance(found, Ride):
            assert isinstance(found.live, Broadcast)
            await _play(found.live, plan, None, send)
        elif found.bypassed or not plan.request.store:
            with found:
                incoming = plan.incoming
                await self._upstream.relay("POST", incoming, incoming.body, send, found.cause)
        else:
            task = Call(self._upstream, plan, found, own).start()
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
            await _play(own, plan, found.cause, send)

    def _refresh(self, plan: Plan, miss: Miss) -> Steps[None]:
        yield Origin(Call(self._upstream, plan, miss, Broadcast()).run)


async def _play(broadcast: Broadcast, plan: Plan, cause: Cause | None, send: Send) -> None:
    """A caller with no cause of its own follows another's miss."""
    with broadcast.listening() as listener:
        head = await broadcast.opening(listener)
        if head is None:
            raise Refused(502, "The call to the upstream was given up.")
        await start(send, head.status, _headers(head, cause))
        tailor = partial(plan.protocol.tailor, wishes=plan.wishes, following=cause is None)
        async for parts in broadcast.parts(listener):
            await write(send, b"".join(map(tailor, parts) if head.is_stream else parts))
    # An unfinished reply makes the server drop the connection, as the upstream did.
    if broadcast.complete:
        await write(send, b"", more=False)


def _headers(head: Head, cause: Cause | None) -> list[tuple[bytes, bytes]]:
    if cause is None:
        return [*for_follower(head.headers), forwarded(Cause.NEW, head.status, "collapsed")]
    if head.entry_id is None:
        return [*head.headers, forwarded(cause, head.status)]
    return [*head.headers, forwarded(cause, head.status, "stored"), (ENTRY, head.entry_id.encode())]
