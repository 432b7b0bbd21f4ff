"""Replies to exact hits, ready to send again.

A repeated request is recognised by a digest of its bytes, which spares parsing it and keeps no
credential. The memory tier is still asked each time, and the reply is used only if the tier gives
the very result that it was made from.
"""

from collections import OrderedDict
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple, TypeAlias

import msgspec

from askonce.base import BaseCache
from askonce.engine import Request
from askonce.gateway.asgi import Headers, Scope, Send
from askonce.gateway.headers import TICKET, served, shapes_a_hit
from askonce.result import Result

_MOST_BYTES = 16 * 2**20
_LARGEST_ITEM = 256 * 2**10
_OVERHEAD = 1_200
_pack = msgspec.msgpack.Encoder().encode


class Rendered(NamedTuple):
    """A hit's reply."""

    kind: tuple[bytes, bytes]  # the header that gives its content type
    body: bytes
    renew: Callable[[bytes], bytes] | None = None  # gives the body a new id, if each hit needs one
    ticket: Callable[[], bytes] | None = None  # gives each hit its own, for the header
    held: int = 0  # the bytes that `renew` keeps in memory
    seconds: int = 3_600  # after which it is made again, as its tickets have aged that long
    notes: Callable[[Result], Headers] = served  # the headers that say how it was served


# Keeps an exact hit's reply ready to send again.
Keep: TypeAlias = Callable[[Result, Rendered], None]


class Ready:
    """A rendered reply, and the result that it was made from."""

    __slots__ = (
        "address",
        "body",
        "fixed",
        "headers",
        "notes",
        "renew",
        "request",
        "result",
        "second",
        "size",
        "ticket",
        "until",
    )

    def __init__(self, request: Request, result: Result, more: Headers, reply: Rendered) -> None:
        kind, body, self.renew, self.ticket, held, seconds, self.notes = reply
        self.address = address = request.address
        self.request = Request(*address, tags=request.tags)  # the tags say whose hits these are
        self.result = result
        self.fixed = [kind, (b"content-length", b"%d" % len(body)), *more]
        self.body = body
        self.size = _OVERHEAD + held + 2 * len(body) + 4 * len(address[0])
        self.headers: Headers = []
        self.second = int(result.age or 0)  # the age that `headers` state
        self.until = self.second + seconds

    async def send(self, send: Send) -> None:
        headers = [*self.headers, (TICKET, self.ticket())] if self.ticket else self.headers
        body = self.body if self.renew is None else self.renew(self.body)
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


class ReadyReplies:
    """Keeps rendered replies up to a size, dropping the least recently used."""

    def __init__(self, cache: BaseCache, when_used: Callable[[Request, Result], None]) -> None:
        """`when_used` hears of each reply's hits, at most once a second."""
        self._when_used = when_used
        self._cache = cache
        self._replies: OrderedDict[bytes, Ready] = OrderedDict()
        self._bytes = 0

    def key(self, scope: Scope, body: bytes) -> bytes | None:
        if len(body) > _LARGEST_ITEM:
            return None
        headers = [pair for pair in scope["headers"] if shapes_a_hit(pair[0])]
        parts = scope["raw_path"], scope["query_string"], headers, self._cache.version
        return sha256(_pack(parts) + body).digest()

    def find(self, key: bytes) -> Ready | None:
        ready = self._replies.get(key)
        if ready is None:
            return None
        second = int(ready.result.age or 0)
        if second >= ready.until or self._cache.engine.peek(ready.address, ready.result) is None:
            self._drop(key)
            return None
        if second != ready.second or not ready.headers:
            ready.second, ready.headers = second, [*ready.fixed, *ready.notes(ready.result)]
            self._replies.move_to_end(key)
            self._when_used(ready.request, ready.result)
        return ready

    def keep(
        self,
        key: bytes,
        edition: int | None,
        request: Request,
        headers: Headers,
        result: Result,
        reply: Rendered,
    ) -> None:
        """Keep a hit's reply, unless a key may have been refused since the request began.

        `edition` is `Records.edition` as of then.
        """
        if edition != self._cache.engine.records.edition():
            self._replies.clear()
            self._bytes = 0
            return
        if len(reply.body) > _LARGEST_ITEM or result.age is None:
            return
        self._drop(key)
        self._replies[key] = ready = Ready(request, result, headers, reply)
        self._bytes += ready.size
        while self._bytes > _MOST_BYTES:
            self._drop(next(iter(self._replies)))

    def _drop(self, key: bytes) -> None:
        if ready := self._replies.pop(key, None):
            self._bytes -= ready.size
