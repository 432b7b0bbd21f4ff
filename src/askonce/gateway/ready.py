"""Replies to exact hits, ready to send again.

A repeated request is recognised by a digest of its bytes, which spares parsing it and keeps no
credential. The memory tier is still asked each time, and the reply is used only if the tier gives
the very result that it was made from.
"""

from collections import OrderedDict
from hashlib import sha256

import msgspec

from askonce.base import BaseCache
from askonce.engine import Address
from askonce.gateway.asgi import Headers, Scope
from askonce.gateway.headers import served, shapes_a_hit
from askonce.result import Result

_MOST_BYTES = 16 * 2**20
_LARGEST_ITEM = 256 * 2**10
_OVERHEAD = 1_200
_pack = msgspec.msgpack.Encoder().encode


class Ready:
    __slots__ = ("address", "body", "fixed", "headers", "result", "second", "size")

    def __init__(self, address: Address, result: Result, fixed: Headers, body: bytes) -> None:
        self.address = address
        self.result = result
        self.fixed = fixed
        self.body = body
        self.size = _OVERHEAD + len(body) + len(result.value) + 4 * len(address[0])
        self.headers: Headers = []
        self.second = -1  # the age that `headers` state


class ReadyReplies:
    def __init__(self, cache: BaseCache) -> None:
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
        if not self._cache.engine.peek_again(ready.address, ready.result):
            self._drop(key)
            return None
        if (second := int(ready.result.age or 0)) != ready.second:
            ready.second, ready.headers = second, [*ready.fixed, *served(ready.result)]
            self._replies.move_to_end(key)
        return ready

    def keep(
        self, key: bytes, address: Address, result: Result, kind: tuple[bytes, bytes], body: bytes
    ) -> None:
        if len(body) > _LARGEST_ITEM or result.age is None:
            return
        self._drop(key)
        fixed = [kind, (b"content-length", b"%d" % len(body))]
        self._replies[key] = ready = Ready(address, result, fixed, body)
        self._bytes += ready.size
        while self._bytes > _MOST_BYTES:
            self._drop(next(iter(self._replies)))

    def _drop(self, key: bytes) -> None:
        if ready := self._replies.pop(key, None):
            self._bytes -= ready.size
