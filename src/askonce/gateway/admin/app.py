"""Serves /askonce/ and /metrics."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from importlib.resources import files
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from askonce.base import BaseCache
from askonce.errors import AnswerRefusedError, SettingError, StoreError
from askonce.gateway import openapi
from askonce.gateway.admin.access import is_admin
from askonce.gateway.admin.entries import Counted
from askonce.gateway.admin.operations import Download, Failure, Operation, operations
from askonce.gateway.asgi import JSON, Receive, Refused, Reply, Scope, Send, read_body, respond
from askonce.gateway.config import Config
from askonce.runtime.steps import arun, blocking
from askonce.telemetry.metrics import CacheCollector

logger = logging.getLogger("askonce.admin")

T = TypeVar("T")

_METRICS = "/metrics"
_LARGEST_BODY = 2**20
_MOST_WAITING = 32
_FAILURES = {
    "400": "The input is not valid.",
    "401": "The admin token is missing or wrong.",
    "404": "There is no such entry.",
    "413": "The body is too large.",
    "503": "The store does not answer, or too many calls are waiting.",
}
_MEDIA = {
    "html": b"text/html; charset=utf-8",
    "css": b"text/css; charset=utf-8",
    "js": b"text/javascript; charset=utf-8",
    "svg": b"image/svg+xml",
}
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)
_GUARDS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class AdminApp:
    """The ASGI app of the dashboard, the admin API and the metrics.

    Only the API needs the token: the rest holds no user's text.
    """

    def __init__(self, config: Config, cache: BaseCache) -> None:
        self._token = config.admin_token
        self._collector = CacheCollector(cache, prices=config.prices)
        self._operations = {operation.path: operation for operation in operations(config, cache)}
        self._fixed = _page()
        listed = list(self._operations.values())
        document = openapi.document("askonce admin API", "adminToken", listed, Failure, _FAILURES)
        described = msgspec.json.encode(document)
        self._fixed["/askonce/openapi.json"] = Reply(200, [JSON], described)
        self._turns = {path: asyncio.Lock() for path in (*self._operations, _METRICS)}
        self._waiting: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._reply(scope, receive)
        except Refused as refusal:
            reply = _failure(refusal.status, str(refusal))
        except AnswerRefusedError as error:
            failure = Failure(str(error), error.code, error.detail)
            reply = Reply(400, [JSON], msgspec.json.encode(failure))
        except SettingError as error:
            reply = _failure(400, str(error))
        except StoreError as error:
            reply = _failure(503, f"The store does not answer: {error}")
        await respond(send, reply.status, [*reply.headers, *_GUARDS], reply.body)

    async def _reply(self, scope: Scope, receive: Receive) -> Reply:
        path = scope["path"]
        operation = self._operations.get(path)
        if not (operation or path in self._fixed or path == _METRICS):
            raise Refused(404, "Nothing is served at this path.")
        allowed = [operation.method] if operation else ["GET", "HEAD"]
        if scope["method"] not in allowed:
            return _failure(405, f"Use {allowed[0]}.", (b"allow", ", ".join(allowed).encode()))
        if operation:
            return await self._call(operation, scope, receive)
        if path == _METRICS:
            text = await self._in_turn(path, lambda: generate_latest(self._collector))
            return Reply(200, [(b"content-type", CONTENT_TYPE_PLAIN_0_0_4.encode())], text)
        return self._fixed[path]

    async def _call(self, operation: Operation, scope: Scope, receive: Receive) -> Reply:
        if not is_admin(scope["headers"], self._token):
            challenge = b"www-authenticate", b"Bearer"
            return _failure(401, "Send the admin token as 'Authorization: Bearer ...'.", challenge)
        given = await _input(operation, scope, receive)
        result = await self._in_turn(operation.path, lambda: operation.run(given))
        reads = operation.method == "GET" or operation.name.endswith("search")
        if not (reads or getattr(given, "dry_run", False)):
            logger.info("An operator made a change.", extra={"fields": {"change": operation.name}})
        if result is None:
            return Reply(204, [], b"")
        if isinstance(result, Counted):
            return Reply(204, [(b"askonce-entries", b"%d" % result.entries)], b"")
        if isinstance(result, Download):
            media = b"content-type", f"{result.media}; charset=utf-8".encode()
            saved = b"content-disposition", f'attachment; filename="{result.name}"'.encode()
            return Reply(200, [media, saved], result.data)
        return Reply(200, [JSON], msgspec.json.encode(result))

    async def _in_turn(self, path: str, work: Callable[[], T]) -> T:
        """Run work in a thread, one call per route at a time, to leave threads for lookups."""
        if self._waiting[path] >= _MOST_WAITING:
            raise Refused(503, "Too many calls are waiting.")
        self._waiting[path] += 1
        try:
            async with self._turns[path]:
                return await arun(blocking(work))
        finally:
            self._waiting[path] -= 1


async def _input(operation: Operation, scope: Scope, receive: Receive) -> msgspec.Struct:
    try:
        if operation.method == "GET":
            query = parse_qsl(scope["query_string"].decode(), max_num_fields=10)
            return msgspec.convert(dict(query), operation.takes, strict=False)
        body = await read_body(scope, receive, _LARGEST_BODY)
        return msgspec.json.decode(body, type=operation.takes)
    except ValueError as error:
        raise Refused(400, f"The input is not valid: {error}") from None


def _page() -> dict[str, Reply]:
    replies = {
        f"/askonce/{file.name}": Reply(200, [(b"content-type", media)], file.read_bytes())
        for file in files("askonce.gateway.admin").joinpath("static").iterdir()
        if (media := _MEDIA.get(file.name.rpartition(".")[2]))
    }
    replies["/askonce/"] = replies.pop("/askonce/index.html")
    # Relative, so that it also works behind a proxy that adds a prefix.
    replies["/askonce"] = Reply(307, [(b"location", b"askonce/")], b"")
    return replies


def _failure(status: int, message: str, *headers: tuple[bytes, bytes]) -> Reply:
    return Reply(status, [JSON, *headers], msgspec.json.encode(Failure(message)))
