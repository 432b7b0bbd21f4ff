"""Reads requests within limits, and sends replies, on bare ASGI with no web framework."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

import msgspec

from askonce.gateway.bulk import DEEPEST, MOST_VALUES, measure
from askonce.gateway.documents import Json, decode_object

T = TypeVar("T")
P = ParamSpec("P")

Headers: TypeAlias = list[tuple[bytes, bytes]]
Scope: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send: TypeAlias = Callable[[MutableMapping[str, Any]], Awaitable[None]]
App: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[None]]

JSON = (b"content-type", b"application/json")
EVENT_STREAM = (b"content-type", b"text/event-stream; charset=utf-8")
LARGEST_BODY = 32 * 2**20
_ORDINARY_BODY = 2**20  # always admitted, so that uploads can't crowd out plain questions
QUICK_BYTES = 64 * 2**10
# Large bodies take turns, so that they leave threads and the interpreter to the small ones.
_for_large_bodies = ThreadPoolExecutor(1, "askonce-large")


class Refused(Exception):
    """The gateway's own error reply. Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class TooMuchToCache(Refused):
    """A valid body that would take too long to parse. A request for a provider passes through."""

    def __init__(self, model: str | None) -> None:
        super().__init__(413, "The request body has too much in it to be cached.")
        self.document: Json = {"model": model}  # as much as its route depends on


class _Routed(msgspec.Struct):
    model: str | None = None


class Disconnected(Exception):
    """The client has gone."""


class Reply(NamedTuple):
    """A whole HTTP reply."""

    status: int
    headers: Headers  # without the length
    body: bytes


async def start(send: Send, status: int, headers: Headers) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})


async def write(send: Send, body: bytes, *, more: bool = True) -> None:
    await send({"type": "http.response.body", "body": body, "more_body": more})


async def respond(send: Send, status: int, headers: Headers, body: bytes) -> None:
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


class UploadBudget:
    """Bounds the bytes of large request bodies that this process holds at one time.

    A body counts as it arrives, so a stalled upload takes no more room than it has sent.
    """

    def __init__(self) -> None:
        self.limit = 4 * LARGEST_BODY
        self._held: dict[object, int] = {}  # by the task that serves the request

    def hold(self, size: int, expected: int) -> None:
        """Count `size` bytes until the current request ends. Refuse if `expected` can't fit."""
        task = asyncio.current_task()
        assert task is not None
        if task not in self._held:
            task.add_done_callback(self._held.pop)
        self._held[task] = 0
        if sum(self._held.values()) + expected > self.limit:
            raise Refused(503, "Too many large requests are open. Retry, or raise upload_bytes.")
        self._held[task] = size


upload_budget = UploadBudget()


async def read_body(scope: Scope, receive: Receive, largest: int = LARGEST_BODY) -> bytes:
    """Read a request's whole body, within the limits on one body and on all together."""
    parts: list[bytes] = []
    size = promised = 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise Disconnected
        parts.append(message["body"])
        if not (size or message.get("more_body")):
            return parts[-1]
        promised = promised or int(dict(scope["headers"]).get(b"content-length", 0))
        size += len(parts[-1])
        if (expected := max(size, promised)) > largest:
            raise Refused(413, f"The request body is over {largest // 2**20} MB.")
        if expected > _ORDINARY_BODY:
            upload_budget.hold(size, expected)
        if not message.get("more_body"):
            return b"".join(parts)


def parse_request(body: bytes) -> Json:
    """Raises `Refused`, which may be `TooMuchToCache`."""
    bulk = measure(body)
    if bulk.depth > DEEPEST:
        raise Refused(400, f"The request body is nested more than {DEEPEST} deep.")
    if bulk.values > MOST_VALUES:
        raise Refused(413, f"The request body has over {MOST_VALUES:,} commas and brackets.")
    try:
        if bulk.is_too_much_to_cache:
            raise TooMuchToCache(msgspec.json.decode(body, type=_Routed).model)
        document: Json = decode_object(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refused(400, f"The request body is not a valid JSON object: {error}") from None
    return document


async def disconnection(receive: Receive) -> None:
    """Return when the client disconnects."""
    while (await receive())["type"] != "http.disconnect":
        pass


async def unless(gone: Coroutine[Any, Any, None], work: Awaitable[None]) -> None:
    """Run `work`, and cancel it if `gone` ends first, as it does when the client disconnects."""
    task = asyncio.current_task()
    assert task is not None
    working = True

    def interrupt(_: object) -> None:
        if working:
            task.cancel()

    watcher = asyncio.create_task(gone)
    watcher.add_done_callback(interrupt)
    try:
        await work
    except asyncio.CancelledError:
        if not watcher.done() or task.uncancel():
            raise
    finally:
        working = False
        watcher.cancel()


async def sized(size: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call the function, in a thread if `size` is large, so that other requests keep moving."""
    if size <= QUICK_BYTES:
        return function(*args, **kwargs)
    threads = _for_large_bodies if size > _ORDINARY_BODY else None
    call = partial(copy_context().run, function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(threads, call)
