"""Serves /askonce/v1/."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from msgspec import Struct

from askonce.errors import SettingError, StoreError, UnsupportedValueError
from askonce.gateway import openapi
from askonce.gateway.api import schema
from askonce.gateway.api.access import Access
from askonce.gateway.api.service import Service
from askonce.gateway.asgi import (
    JSON,
    Headers,
    Receive,
    Refused,
    Reply,
    Scope,
    Send,
    disconnection,
    read_body,
    respond,
    sized,
    unless,
)
from askonce.gateway.config import Config
from askonce.gateway.documents import encode
from askonce.gateway.headers import bearer_of
from askonce.gateway.ready import ReadyReplies

ROOT = "/askonce/v1/"
_LOOKUP, _FEEDBACK, _DOCUMENT = ROOT + "lookup", ROOT + "feedback", ROOT + "openapi.json"
_FAILURES = {
    "400": "The input is not valid, or the ticket is for another call.",
    "401": "The bearer is missing, or is not one of `api_keys`.",
    "403": "The ticket is forged or another bearer's, or `api_keys` must be set.",
    "409": "The ticket has been used.",
    "410": "The ticket has expired.",
    "413": "The body, the scope or the value is too large.",
    "503": "The store does not answer.",
}


class _Operation(NamedTuple):
    name: str
    summary: str
    takes: type[Struct]
    gives: type[Struct]
    method: str = "POST"

    @property
    def path(self) -> str:
        return ROOT + self.name


_OPERATIONS = (
    _Operation("lookup", "Look a question up", schema.Lookup, schema.Found),
    _Operation("store", "Store the value for a miss", schema.Store, schema.Stored),
    _Operation("abandon", "Say that a miss will get no value", schema.Abandon, schema.Abandoned),
    _Operation("feedback", "Say whether a hit was wrong", schema.Feedback, schema.Heeded),
    _Operation("invalidate", "Retire your entries by tag", schema.Invalidate, schema.Done),
)


class ApiApp:
    """The ASGI app of the API. Each operation is the method of `Service` with its name."""

    def __init__(self, config: Config, service: Service, ready: ReadyReplies) -> None:
        self._access = Access(config)
        self._service = service
        self._ready = ready
        self._operations = {operation.path: operation for operation in _OPERATIONS}
        described = openapi.document("askonce API", "key", _OPERATIONS, schema.Failure, _FAILURES)
        self._document = Reply(200, [JSON], encode(described))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] == _LOOKUP and scope["method"] == "POST":
                self._access.require_reachable(scope["headers"])
                body = await read_body(scope, receive, schema.LARGEST_LOOKUP)
                # A ready reply's key covers the bearer, which was accepted when it was made.
                key = self._ready.key(scope, body)
                if key and (ready := self._ready.find(key)):
                    return await ready.send(send)
                lookup = self._lookup(scope["headers"], body, key, send)
                return await unless(disconnection(receive), lookup)
            reply = await self._other(scope, receive)
        except Refused as refusal:
            reply = _failure(refusal.status, str(refusal))
        except (SettingError, UnsupportedValueError) as error:
            reply = _failure(400, f"The input is not valid: {error}")
        except StoreError:
            reply = _failure(503, "The store does not answer. Try again.")
        return await respond(send, *reply)

    async def _lookup(self, headers: Headers, body: bytes, key: bytes | None, send: Send) -> None:
        bearer = self._access.bearer(headers)
        await respond(send, *await self._service.lookup(bearer, headers, body, key))

    async def _other(self, scope: Scope, receive: Receive) -> Reply:
        path, headers = scope["path"], scope["headers"]
        if path == _DOCUMENT and scope["method"] in ("GET", "HEAD"):
            return self._document
        if (operation := self._operations.get(path)) is None:
            raise Refused(404, "Nothing is served at this path.")
        if scope["method"] != "POST":
            return _failure(405, "Use POST.")
        # A provider's key has no place among `api_keys`, and a hit's ticket vouches for it.
        bearer = bearer_of(headers) if path == _FEEDBACK else self._access.bearer(headers)
        body = await read_body(scope, receive, schema.LARGEST_BODY)
        given = await sized(len(body), schema.parsed, body, operation.takes)
        call: Callable[[bytes, Any], Awaitable[Struct]] = getattr(self._service, operation.name)
        return Reply(200, [JSON], encode(await call(bearer, given)))


def _failure(status: int, message: str) -> Reply:
    more = {401: [(b"www-authenticate", b"Bearer")], 405: [(b"allow", b"POST")]}.get(status, [])
    return Reply(status, [JSON, *more], encode(schema.Failure(message)))
