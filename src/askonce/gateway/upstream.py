"""The HTTP client for the provider. It keeps no cookie or credential between requests."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from askonce.endpoint import proxy_for
from askonce.gateway.asgi import (
    Disconnected,
    Headers,
    Receive,
    Refused,
    Scope,
    Send,
    disconnection,
    start,
    unless,
    write,
)
from askonce.gateway.headers import for_client, for_upstream, forwarded
from askonce.gateway.outcomes import CallCounter, outcome_of
from askonce.gateway.planning import Incoming
from askonce.kinds import Call, Cause

logger = logging.getLogger("askonce.gateway")

_SECONDS_TO_CONNECT = 10.0
_BODY_FRAMING = (b"content-length", b"content-encoding")
_LONGEST_HEADER = 64 * 2**10


class UpstreamFailed(Refused):
    """The upstream could not be reached, or stopped halfway."""


class Upstream:
    """Sends requests to the provider."""

    def __init__(
        self,
        when_unauthorized: Callable[[Incoming], Awaitable[None]] | None = None,
        count: Callable[[str], None] = lambda name: None,
        timeout: float = 600.0,
    ) -> None:
        """`when_unauthorized` is awaited at each 401, before the client hears of it.

        `count` adds one to a name in the tally. `timeout` is the longest silence, in seconds.
        """
        self._calls = CallCounter(count)
        self._when_unauthorized = when_unauthorized
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_SECONDS_TO_CONNECT, sock_read=timeout),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=_LONGEST_HEADER,
        )

    async def close(self) -> None:
        await self._session.close()

    async def note_refused_key(self, incoming: Incoming) -> None:
        if self._when_unauthorized:
            await self._when_unauthorized(incoming)

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        incoming: Incoming,
        headers: list[tuple[str, str]],
        body: object,
        *,
        read: bool,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        target = URL(incoming.url, encoded=True)
        with self._calls.watch(f"{target.host}:{target.port}") as call:
            try:
                async with self._session.request(
                    method,
                    target,
                    headers=headers,
                    data=body,
                    allow_redirects=False,
                    auto_decompress=read,
                    proxy=proxy_for(target.scheme, target.host or ""),
                ) as response:
                    call.went(outcome_of(response.status))
                    if response.status == 401:
                        await self.note_refused_key(incoming)
                    yield response
            except (aiohttp.ClientError, TimeoutError) as error:
                # The error's own text may hold the URL, and a query may hold a key.
                cause = type(error).__name__
                logger.warning("The call to %s failed: %s", target.host, cause)
                status = 504 if isinstance(error, TimeoutError) else 502
                is_unreachable = isinstance(error, aiohttp.ClientConnectorError)
                call.went(Call.UNREACHABLE if is_unreachable else outcome_of(status))
                raise UpstreamFailed(status, f"The call to the upstream failed: {cause}.") from None

    @asynccontextmanager
    async def post(self, incoming: Incoming) -> AsyncIterator[tuple[int, Headers, "Body"]]:
        """Send a request whose reply the gateway will read. The body comes decompressed."""
        headers = for_upstream(incoming.headers, (*_BODY_FRAMING, b"accept-encoding"))
        async with self._open("POST", incoming, headers, incoming.body, read=True) as response:
            yield response.status, for_client(response.raw_headers, _BODY_FRAMING), response.content

    async def relay(
        self, method: str, incoming: Incoming, body: object, send: Send, cause: Cause
    ) -> None:
        """Pass a request and its reply through as they are, at the pace of the slower side."""
        headers = for_upstream(incoming.headers)
        has_begun = False
        try:
            async with self._open(method, incoming, headers, body, read=False) as response:
                status, has_begun = forwarded(cause, response.status), True
                await start(send, response.status, [*for_client(response.raw_headers), status])
                async for chunk in response.content.iter_any():
                    await write(send, chunk)
                await write(send, b"", more=False)
        except UpstreamFailed:
            if not has_begun:  # otherwise the unfinished reply makes the server drop the connection
                raise

    async def relay_unread(self, url: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Relay a request while its body is still arriving, so that no upload is held whole."""
        names = dict(scope["headers"])
        has_body = b"transfer-encoding" in names or int(names.get(b"content-length", 0))
        uploaded = asyncio.Event()

        async def upload() -> AsyncIterator[bytes]:
            while not uploaded.is_set():
                message = await receive()
                if not message.get("more_body"):
                    uploaded.set()
                if message["type"] != "http.request":
                    raise Disconnected
                yield message["body"]

        async def gone() -> None:
            if has_body:
                await uploaded.wait()
            await disconnection(receive)

        incoming, body = Incoming(url, scope["headers"], b""), upload() if has_body else None
        await unless(gone(), self.relay(scope["method"], incoming, body, send, Cause.BYPASSED))


Body = aiohttp.StreamReader


async def read_up_to(body: Body, limit: int) -> tuple[bytes, bool]:
    """Read until the end or just past `limit`. Returns the bytes, and whether it ended."""
    parts, size = [], 0
    while size <= limit and (chunk := await body.readany()):
        parts.append(chunk)
        size += len(chunk)
    return b"".join(parts), size <= limit
