"""One call to the upstream for a miss: broadcast as it arrives, and stored if it ends well."""

import asyncio
import logging
from contextlib import suppress

from askonce.engine import Miss
from askonce.gateway import sse
from askonce.gateway.asgi import LARGEST_BODY, Headers, Refused, Reply, sized
from askonce.gateway.broadcast import Broadcast, Head
from askonce.gateway.documents import Json, decode_object
from askonce.gateway.errors import error_reply
from askonce.gateway.planning import Incoming, Plan
from askonce.gateway.protocols.base import MISSHAPEN, Assembler
from askonce.gateway.protocols.messages import Messages
from askonce.gateway.upstream import Body, Upstream, read_up_to
from askonce.replies import read_reply
from askonce.runtime.steps import arun

logger = logging.getLogger("askonce.gateway")

# Clients hang up at the terminator. Reading on to the end lets the connection be used again.
_SECONDS_TO_FINISH = 1.0


class Failed(Exception):
    """The upstream's error, on its way to those who waited for the call."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class Call:
    def __init__(self, upstream: Upstream, plan: Plan, miss: Miss, broadcast: Broadcast) -> None:
        self._upstream = upstream
        self._plan = plan
        self._miss = miss
        self._broadcast = broadcast
        self._assembler: Assembler | None = plan.protocol.assembler()
        self._answered = False
        self._size = 0

    def start(self) -> asyncio.Task[None]:
        """Run for as long as anyone listens or waits."""
        task, loop = asyncio.create_task(self.run()), asyncio.get_running_loop()
        flight = self._miss.flight

        def cancel_if_deserted() -> None:
            if self._broadcast.deserted and not (flight and flight.followers):
                task.cancel()

        def cancel_soon() -> None:
            # A follower leaves the flight an instant before it starts to listen.
            loop.call_later(_SECONDS_TO_FINISH if self._answered else 0, cancel_if_deserted)

        self._broadcast.when_deserted = (
            (lambda: flight.when_deserted(cancel_soon)) if flight else cancel_soon
        )
        task.add_done_callback(lambda _: self._end())  # a task may be cancelled before it runs
        return task

    async def run(self) -> None:
        incoming, protocol = self._plan.incoming, self._plan.protocol
        try:
            if not self._plan.wishes.usage:
                # The entry should serve callers who want the usage, too.
                body = await sized(len(incoming.body), protocol.asking_for_usage, incoming.body)
                if await self._ask(incoming._replace(body=body), altered=True):
                    return
            await self._ask(incoming, altered=False)
        except Refused as refusal:
            if self._broadcast.head is None:
                self._fail(error_reply(refusal, isinstance(protocol, Messages)))
        finally:
            self._end()

    def _end(self) -> None:
        self._miss.abandon()
        self._broadcast.end(complete=self._answered)

    async def _ask(self, incoming: Incoming, *, altered: bool) -> bool:
        """False if the upstream refuses our alteration."""
        async with self._upstream.post(incoming) as (status, headers, body):
            if status == 200 and b"event-stream" in dict(headers).get(b"content-type", b""):
                await self._relay_stream(headers, body)
                return True
            data, whole = await read_up_to(body, LARGEST_BODY)
            if not whole:
                self._broadcast.open(Head(status, headers))
                await self._relay_rest(data, body)
            elif altered and status in (400, 422) and _names_our_option(data):
                return False
            elif status != 200:
                self._fail(Reply(status, headers, data))
            else:
                self._publish(Reply(status, headers, data), await self._keep_plain(data))
        return True

    def _fail(self, reply: Reply) -> None:
        self._miss.fail(Failed(reply))
        self._publish(reply, None)

    def _publish(self, reply: Reply, entry_id: str | None) -> None:
        length = (b"content-length", b"%d" % len(reply.body))
        self._broadcast.open(Head(reply.status, [*reply.headers, length], entry_id=entry_id))
        self._broadcast.publish([reply.body])
        self._broadcast.end(complete=True)

    async def _relay_stream(self, headers: Headers, body: Body) -> None:
        self._broadcast.open(Head(200, headers, is_stream=True))
        framer = sse.Framer()
        while self._size <= LARGEST_BODY and (chunk := await body.readany()):
            self._size += len(chunk)
            frames = framer.feed(chunk)
            # Stored before the terminator is sent, so that the caller's next request hits.
            await self._assemble(frames)
            self._broadcast.publish(frames)
        if self._size <= LARGEST_BODY:
            await self._assemble([bytes(framer.rest)])
        await self._relay_rest(bytes(framer.rest), body)

    async def _relay_rest(self, data: bytes, body: Body) -> None:
        """What can't be stored is passed on without being held."""
        self._miss.abandon()
        self._broadcast.publish([data])
        while chunk := await body.readany():
            await self._broadcast.drain()
            self._broadcast.publish([chunk])
        self._broadcast.end(complete=True)

    async def _assemble(self, frames: list[bytes]) -> None:
        try:
            for data in filter(None, map(sse.data_of, frames)):
                if self._assembler and (reply := self._assembler.add(data)):
                    self._assembler = None
                    await self._keep(reply)
                    self._answered = True
        except MISSHAPEN as error:
            self._assembler = None
            logger.debug("A stream is not stored: %s", type(error).__name__)

    async def _keep_plain(self, data: bytes) -> str | None:
        self._size = len(data)
        with suppress(*MISSHAPEN):
            return await self._keep(await sized(self._size, decode_object, data))
        return None

    async def _keep(self, reply: Json) -> str | None:
        protocol, form, said = self._plan.protocol, self._plan.form, read_reply(reply)
        if said is None:
            raise ValueError("not a reply")
        steps = self._miss.settle(
            protocol.stored(reply),
            keep=said.ended and said.is_worth_keeping(form),
            usage=protocol.usage(reply, self._plan.model),
            exact_only=said.is_exact_only(form, self._plan.request.question),
        )
        return (await arun(steps)).entry_id


def _names_our_option(error: bytes) -> bool:
    return b"stream_options" in error or b"include_usage" in error
