"""Calls one path of an OpenAI-compatible API that the user has named, from any thread.

It uses aiohttp, as the gateway does, where httpx would take over three times the processor time.
"""

import asyncio
import os
import re
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

import msgspec

from askonce.errors import AskonceError, SettingError

if TYPE_CHECKING:
    import aiohttp

_FOREVER = 1e9
_LARGEST_REPLY = 4 * 2**20
_LONGEST_MESSAGE = 300
# So many bytes in a row that an error shares with the user's text are a quote.
_QUOTE_BYTES = 12
_AZURE_HOSTS = r"[\w-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)"
_AZURE_VERSION = "api-version=2024-10-21"


class EndpointError(AskonceError):
    """An endpoint's reply can't be used. The message holds no key and no user's text."""


class StatusError(EndpointError):
    """An endpoint answered, but not with success."""

    def __init__(self, status: int, message: str = "", retry_after: float | None = None) -> None:
        super().__init__(f"status {status}: {message}" if message else f"status {status}")
        self.status = status
        self.retry_after = retry_after  # seconds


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
        is_azure = re.fullmatch(_AZURE_HOSTS, self._origin[1]) or "/openai/" in parts.path + "/"
        self._url = _url(_on_azure(parts) if is_azure else parts, path)
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        if api_key and parts.username is None:  # a user in the URL is sent instead
            self._headers["Authorization"] = f"Bearer {api_key}"
        if api_key and is_azure and not api_key.startswith("eyJ"):  # Entra's tokens are bearers
            self._headers["api-key"] = api_key
        self._secrets = [api_key, parts.password]
        self._timeout = timeout

    def post(self, body: object, private: object = None) -> bytes:
        """Send JSON, and wait for the reply's body. Raises `StatusError` unless it succeeds.

        `private` holds the user's texts among the body, which an error must not quote.
        """
        call = self._post(msgspec.json.encode(body), private)
        return asyncio.run_coroutine_threadsafe(call, background_loop(os.getpid())).result()

    async def _post(self, data: bytes, private: object) -> bytes:
        import aiohttp

        async with _session(asyncio.get_running_loop()).post(
            self._url,
            data=data,
            headers=self._headers,
            allow_redirects=False,
            proxy=proxy_for(*self._origin),
            timeout=aiohttp.ClientTimeout(self._timeout),
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _LARGEST_REPLY:
                    raise EndpointError(f"its reply is over {_LARGEST_REPLY // 2**20} MB")
        if not 200 <= response.status < 300:
            message = _without_quotes(_message_in(body), [private, self._secrets])
            raise StatusError(response.status, message, _retry_after(response.headers))
        return bytes(body)


def _on_azure(base: SplitResult) -> SplitResult:
    """Azure gives out a resource's root or a deployment's URL, where SDKs take a base URL."""
    if (path := base.path.rstrip("/")) in ("", "/openai"):
        return base._replace(path="/openai/v1")
    if "/deployments/" in path and "api-version=" not in base.query:
        return base._replace(query="&".join(filter(None, [base.query, _AZURE_VERSION])))
    return base


def _url(base: SplitResult, path: str) -> str:
    start = base.path.rstrip("/").removesuffix(f"/{path}")
    return base._replace(path=f"{start}/{path}").geturl()


def _message_in(body: bytearray) -> str:
    """The provider's own words in an error's body, if that is JSON."""
    try:
        found = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return ""
    while found and isinstance(found, dict | list):
        names = ("error", "message", "detail", "msg")
        found = (
            found[0] if isinstance(found, list) else next(filter(None, map(found.get, names)), "")
        )
    words = found[:_LONGEST_MESSAGE].split() if isinstance(found, str) else []
    return " ".join(word for word in words if word.isprintable())


def _without_quotes(message: str, private: object) -> str:
    """The message, with an ellipsis for each stretch that it shares with a private text."""
    said, hidden = message.encode(), set[int]()
    for text in _texts_in(private):
        given = " ".join(text.split()).encode(errors="replace")
        width = min(_QUOTE_BYTES, len(given))
        for start in range(len(said) - width + 1):
            if said[start : start + width] in given:
                hidden.update(range(start, start + width))
    kept = bytes(0 if place in hidden else byte for place, byte in enumerate(said))
    return re.sub("\0+", "…", kept.decode(errors="ignore"))


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """`Retry-After` is a number of seconds or a date."""
    if (given := headers.get("retry-after", "")).replace(".", "", 1).isdecimal():
        return float(given)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return None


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
