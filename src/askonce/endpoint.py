"""Calls one path of an OpenAI-compatible API that the user has named, from any thread.

It uses aiohttp, as the gateway does, where httpx would take over three times the processor time.
"""

import asyncio
import os
import ssl
import threading
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from askonce.errors import AskonceError, SettingError

if TYPE_CHECKING:
    import aiohttp

_FOREVER = 1e9


class StatusError(AskonceError):
    """An endpoint answered, but not with success."""

    def __init__(self, status: int) -> None:
        super().__init__(f"status {status}")
        self.status = status


class Endpoint:
    """One path of an API, with its key and timeout."""

    def __init__(
        self,
        base_url: str,
        path: str,
        api_key: str | None,
        timeout: float,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        parts = urlsplit(base_url)
        if parts.scheme not in ("http", "https"):
            raise SettingError("base_url must begin with http:// or https://")
        self._origin = parts.scheme, parts.hostname or ""
        self._url = f"{base_url.rstrip('/')}/{path}"
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        if api_key and parts.username is None:  # a user in the URL is sent instead
            self._headers["Authorization"] = f"Bearer {api_key}"
        self._timeout = timeout

    def post(self, body: object) -> bytes:
        """Send JSON, and wait for the reply's body. Raises `StatusError` unless it succeeds."""
        call = self._post(msgspec.json.encode(body))
        return asyncio.run_coroutine_threadsafe(call, background_loop(os.getpid())).result()

    async def _post(self, data: bytes) -> bytes:
        import aiohttp

        async with _session(asyncio.get_running_loop()).post(
            self._url,
            data=data,
            headers=self._headers,
            allow_redirects=False,
            proxy=proxy_for(*self._origin),
            timeout=aiohttp.ClientTimeout(self._timeout),
        ) as response:
            if not 200 <= response.status < 300:
                raise StatusError(response.status)
            return await response.read()


@cache
def background_loop(_process: int) -> asyncio.AbstractEventLoop:
    """The event loop that makes this process's calls. A forked child gets its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="askonce-http", daemon=True).start()
    return loop


@cache
def _session(loop: asyncio.AbstractEventLoop) -> "aiohttp.ClientSession":
    import aiohttp
    import truststore

    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the system's certificates
    tls.load_default_certs()  # and those of SSL_CERT_FILE
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls), cookie_jar=aiohttp.DummyCookieJar()
    )
    # Held by the loop's thread, it is never finalized, so a child that exits closes no connection
    # of its parent's.
    loop.call_later(_FOREVER, session.detach)
    return session


@lru_cache(8)
def proxy_for(scheme: str, host: str) -> str | None:
    """The proxy that the environment names. aiohttp's own reading would also send ~/.netrc."""
    import urllib.request

    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    proxies = urllib.request.getproxies()
    fallback = proxies.get("all", "")
    return proxies.get(scheme) or (fallback if fallback.startswith("http") else None)
