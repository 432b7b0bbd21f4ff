"""The little of HTTP that the gateway needs, straight on ASGI."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, MutableMapping
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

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
_QUICK_BYTES = 64 * 2**10


class Refused(Exception):
    """The gateway's own error reply. Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Disconnected(Exception):
    """The client has gone."""


class Reply(NamedTuple):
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


async def read_body(scope: Scope, receive: Receive, largest: int = LARGEST_BODY) -> bytes:
    parts: list[bytes] = []
    size = 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise Disconnected
        parts.append(message["body"])
        if not (size or message.get("more_body")):
            return parts[-1]
        promised = 0 if size else int(dict(scope["headers"]).get(b"content-length", 0))
        size += len(parts[-1])
        if max(size, promised) > largest:
            raise Refused(413, f"The request body is over {largest // 2**20} MB.")
        if not message.get("more_body"):
            return b"".join(parts)


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def unless(gone: Coroutine[Any, Any, None], work: Awaitable[None]) -> None:
    """Do the work, but cancel it if the client goes: a server only tells who asks."""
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
    """Work on a large body goes to a thread, so that other requests keep moving."""
    if size <= _QUICK_BYTES:
        return function(*args, **kwargs)
    return await asyncio.to_thread(function, *args, **kwargs)
