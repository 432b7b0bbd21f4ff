"""What each call of the API does."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

from cachetools import TTLCache

from askonce.base import BaseCache
from askonce.engine import Miss, Request
from askonce.gateway.activity import ActivityLog
from askonce.gateway.api import schema
from askonce.gateway.api.pending import PendingMisses
from askonce.gateway.api.requests import Asked, read_lookup, terms_of
from askonce.gateway.asgi import JSON, QUICK_BYTES, Headers, Refused, Reply, sized
from askonce.gateway.config import Config
from askonce.gateway.documents import encode
from askonce.gateway.headers import addressed_to_us, served
from askonce.gateway.ready import ReadyReplies, Rendered
from askonce.gateway.tags import own_tag, with_own_tags
from askonce.gateway.tickets import (
    BLANK,
    FEEDBACK_SECONDS,
    HitTicket,
    Issuer,
    MissTicket,
    Tickets,
    name_of,
)
from askonce.kinds import Tier
from askonce.result import Result
from askonce.runtime.inline import InlineRunner
from askonce.runtime.steps import arun
from askonce.settings import checked_tags, checked_ttl

Ticket = TypeVar("Ticket", HitTicket, MissTicket)

_MOST_CALLS_WAITED_FOR = 3
_MOST_REMEMBERED = 20_000
_WRONG_CALL = {
    HitTicket: "This is a hit's ticket, which only feedback takes.",
    MissTicket: "This is a miss's ticket, which only store and abandon take.",
}


class Service:
    """Each call checks all of its input before it uses up a ticket."""

    def __init__(
        self,
        config: Config,
        cache: BaseCache,
        tickets: Tickets,
        ready: ReadyReplies,
        activity: ActivityLog,
    ) -> None:
        self._config = config
        self._cache = cache
        self._engine = engine = cache.engine
        self._tickets = tickets
        self._ready = ready
        self._activity = activity
        self._inline = InlineRunner(config.encoder_timeout)
        self._pending = PendingMisses(engine, config.lookup_wait, config.ticket_ttl)
        # The store's receipts say the same for all workers, but only once a call has ended.
        self._used: TTLCache[bytes, bool] = TTLCache(_MOST_REMEMBERED, FEEDBACK_SECONDS)

    def close(self) -> None:
        self._pending.close()

    async def lookup(
        self, bearer: bytes, headers: Headers, body: bytes, key: bytes | None
    ) -> Reply:
        """`key` names the request among the ready replies."""
        edition, position = self._engine.records.edition(), self._engine.position()
        asked = await sized(len(body), read_lookup, self._cache, bearer, headers, body)
        request = asked.request
        request.shadow = self._config.shadow
        request.inline = self._inline if len(body) <= QUICK_BYTES else None
        found = await self._begin(asked)
        self._activity.add_lookup(request, found, position)
        if isinstance(found, Miss):
            return await self._missed(bearer, headers, body, found)
        issue = self._tickets.for_hit(bearer, found, asked.reporter)
        text = _hit(found, ticket := issue())
        if key and found.tier is Tier.EXACT and request.max_age is None:
            head = text.removesuffix(ticket + b'"}')  # the ticket is the last field
            renew = partial(_with_new_ticket, head, issue)
            rendered = Rendered(JSON, text, renew, held=len(head), notes=_status)
            self._ready.keep(key, edition, request, [], found, rendered)
        return Reply(200, [JSON, *_status(found)], text)

    async def _begin(self, asked: Asked) -> Result | Miss:
        """Each caller that gives up is followed by the next in line, so the wait has an end."""
        found: object = None
        if asked.wait:
            with suppress(TimeoutError):
                async with asyncio.timeout(_MOST_CALLS_WAITED_FOR * self._config.lookup_wait):
                    found = await arun(self._engine.begin(asked.request))
        if found is None:
            found = await arun(self._engine.begin(asked.request, share=False))
        assert isinstance(found, Result | Miss)  # we gave no stream
        return found

    async def _missed(self, bearer: bytes, headers: Headers, body: bytes, miss: Miss) -> Reply:
        content = MissTicket(self._config.clock(), self._engine.handover.start_of(miss))

        def issue() -> bytes:
            if content.start:
                content.body, content.headers = zlib.compress(body, 1), addressed_to_us(headers)
                content.version = miss.request.version
            return self._tickets.issuer(bearer, content)()

        try:
            ticket = await sized(len(body), issue)
        except BaseException:
            miss.abandon()
            raise
        if content.start or miss.would_hit:
            self._pending.add(name_of(ticket), miss, len(body))
        else:
            miss.abandon()
        found = schema.Found(False, None, None, miss.cause, miss.why, None, ticket.decode())
        return Reply(200, [JSON], encode(found))

    async def store(self, bearer: bytes, given: schema.Store) -> schema.Stored:
        tags = checked_tags(given.tags or ())
        ttl = None if given.ttl is None else checked_ttl(given.ttl)
        if (ticket := given.ticket.encode()) == BLANK:
            return schema.Stored(False)
        content = await self._read(bearer, ticket, MissTicket)
        request = await self._request_in(bearer, content, name_of(ticket))
        size = schema.require_within("value", given.value, schema.LARGEST_VALUE)
        terms = await sized(size, terms_of, request.kind if request else None, given.value)
        async with self._ending(ticket, content, request) as miss:
            if miss is None:
                return schema.Stored(False)
            miss.request.ttl = ttl or miss.request.ttl
            tags = with_own_tags(self._cache, bearer, (*tags, *terms.tags))
            steps = miss.settle(
                given.value, keep=terms.keep, tags=tags, exact_only=terms.exact_only
            )
            entry_id = (await arun(steps)).entry_id
        return schema.Stored(entry_id is not None, entry_id)

    async def abandon(self, bearer: bytes, given: schema.Abandon) -> schema.Abandoned:
        if (ticket := given.ticket.encode()) == BLANK:
            return schema.Abandoned(False)
        content = await self._read(bearer, ticket, MissTicket)
        request = await self._request_in(bearer, content, name_of(ticket))
        async with self._ending(ticket, content, None):
            found = await arun(self._engine.fallback.find(request)) if request else None
        return schema.Abandoned(True, found.value, found.tier) if found else schema.Abandoned(False)

    async def feedback(self, bearer: bytes, given: schema.Feedback) -> schema.Heeded:
        ticket = given.ticket.encode()
        content, name = await self._read(bearer, ticket, HitTicket), name_of(ticket)
        await self._use_up(name)
        report = partial(self._engine.feedback, wrong=given.wrong, reporter=content.reporter)
        try:
            changed = await asyncio.to_thread(report, content.entry, asked=content.asked)
        except BaseException:
            self._used.pop(name, None)
            raise
        await self._leave_receipt(name, FEEDBACK_SECONDS, None)
        return schema.Heeded(changed)

    async def invalidate(self, bearer: bytes, given: schema.Invalidate) -> schema.Done:
        tags = [own_tag(self._cache, bearer, tag) for tag in checked_tags(given.tag)]
        await asyncio.to_thread(self._engine.invalidate, tags=tags)
        return schema.Done()

    async def _read(self, bearer: bytes, ticket: bytes, kind: type[Ticket]) -> Ticket:
        content = await sized(len(ticket), self._tickets.read, bearer, ticket)
        if not isinstance(content, kind):
            raise Refused(400, _WRONG_CALL[type(content)])
        lifetime = FEEDBACK_SECONDS if kind is HitTicket else self._config.ticket_ttl
        if self._config.clock() - content.at > lifetime:
            raise Refused(410, f"The ticket has expired. It lasts {lifetime:,g} seconds.")
        return content

    async def _request_in(self, bearer: bytes, content: MissTicket, name: bytes) -> Request | None:
        """The request that a ticket was given for, if its value is wanted."""
        if request := self._pending.request(name):
            return request
        if content.start is None:
            return None
        body = zlib.decompress(content.body)
        asked = await sized(len(body), read_lookup, self._cache, bearer, content.headers, body)
        asked.request.version = content.version
        return asked.request

    @asynccontextmanager
    async def _ending(
        self, ticket: bytes, content: MissTicket, request: Request | None
    ) -> AsyncIterator[Miss | None]:
        """Uses up a ticket. Gives its miss, if this worker holds that or can resume it."""
        await self._use_up(name := name_of(ticket))
        miss = self._pending.take(name)
        try:
            if miss is None and request and content.start:
                resume, age = self._engine.handover.resume, self._config.clock() - content.at
                miss = await asyncio.to_thread(resume, request, content.start, age)
            yield miss
        finally:
            if miss:
                miss.abandon()
            await self._leave_receipt(name, self._config.ticket_ttl, miss)

    async def _use_up(self, name: bytes) -> None:
        is_used, self._used[name] = name in self._used, True
        if self._engine.shared and not is_used:
            is_used = any(await asyncio.to_thread(self._engine.handover.receipts, [name]))
        if is_used:
            raise Refused(409, "The ticket has been used already.")

    async def _leave_receipt(self, name: bytes, ttl: float, miss: Miss | None) -> None:
        if self._engine.shared:
            await asyncio.to_thread(self._engine.handover.leave_receipt, name, ttl, miss)


def _hit(hit: Result, ticket: bytes) -> bytes:
    return encode(
        schema.Found(True, hit.value, hit.tier, None, hit.reason, hit.entry_id, ticket.decode())
    )


def _with_new_ticket(head: bytes, issue: Issuer, _: bytes) -> bytes:
    return b'%b%b"}' % (head, issue())


def _status(hit: Result) -> Headers:
    """Only `Cache-Status`: each further header would take a few percent of a hit's time."""
    return served(hit)[:1]
