"""Gives a hit the CORS headers that the upstream gives the same web origin."""

import asyncio
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from cachetools import FIFOCache

from askonce.base import BaseCache
from askonce.errors import StoreError
from askonce.gateway.asgi import Headers, Send
from askonce.gateway.planning import digest

_LIFETIME = 30 * 86_400.0
_MOST_REMEMBERED = 1_000


class CorsHeaders:
    """Learns them from the upstream's replies, and shares them with the other workers."""

    def __init__(self, cache: BaseCache) -> None:
        self._engine = cache.engine
        self._known: FIFOCache[bytes, Headers] = FIFOCache(_MOST_REMEMBERED)

    async def recall(self, url: str, origin: bytes) -> Headers | None:
        """None until the upstream has answered this origin."""
        if (name := _name(url, origin)) not in self._known:
            with suppress(StoreError):
                if data := (await asyncio.to_thread(self._engine.records.get, name))[0]:
                    self._known[name] = msgspec.msgpack.decode(data, type=Headers)
        return self._known.get(name)

    def sending(self, send: Send, url: str, origin: bytes) -> Send:
        """Wraps `send`, to learn from the replies that the upstream made and add to the others."""
        name = _name(url, origin)

        async def with_cors(message: MutableMapping[str, Any]) -> None:
            if message["type"] == "http.response.start":
                headers: Headers = message["headers"]
                note = dict(headers).get(b"cache-status", b"")
                if b"fwd-status" not in note or b"collapsed" in note:
                    others = [pair for pair in headers if not _is_cors(pair)]
                    known = self._known.get(name)
                    message["headers"] = headers if known is None else others + known
                elif message["status"] == 200:
                    await self._learn(name, [pair for pair in headers if _is_cors(pair)])
            await send(message)

        return with_cors

    async def _learn(self, name: bytes, headers: Headers) -> None:
        if self._known.get(name) != headers:
            self._known[name] = headers
            data = msgspec.msgpack.encode(headers)
            with suppress(StoreError):
                await asyncio.to_thread(self._engine.records.put_soon, name, data, _LIFETIME)


def _name(url: str, origin: bytes) -> bytes:
    return digest("cors", urlsplit(url).netloc, origin)


def _is_cors(header: tuple[bytes, bytes]) -> bool:
    return header[0].startswith(b"access-control-") or header[0] == b"vary"
