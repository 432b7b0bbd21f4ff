"""Gives a hit of the Responses API ids of its own, and stands in for the provider behind them."""

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from askonce.base import BaseCache
from askonce.errors import StoreError
from askonce.gateway.asgi import (
    EVENT_STREAM,
    JSON,
    LARGEST_BODY,
    Headers,
    Refused,
    Reply,
    Send,
    parse_request,
)
from askonce.gateway.documents import Json, encode
from askonce.gateway.headers import date
from askonce.gateway.protocols.base import MISSHAPEN, ReplyOptions, without
from askonce.gateway.protocols.openai import API_ROOT
from askonce.gateway.protocols.responses import Responses
from askonce.gateway.response_records import (
    NAME_DIGITS,
    PREVIOUS,
    SERIAL_DIGITS,
    Asked,
    NotYet,
    ResponseRecords,
    input_items,
)
from askonce.result import Result

T = TypeVar("T")

_HANDLE = rf"_askonce([0-9a-f]{{{NAME_DIGITS + SERIAL_DIGITS}}})"
_RESPONSE_ID = re.compile(f"resp{_HANDLE}")
_ITEM_ID = re.compile(rf"([a-z]{{1,4}}){_HANDLE}(\d{{1,7}})")
RESOURCE = re.compile(rf"{API_ROOT}/responses/resp{_HANDLE}(/\w+)?")
_ANY_RESPONSE = re.compile(rf"{API_ROOT}/responses/([^/]+)")
_ITEM_PREFIXES = {"reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
_INPUT_PREFIX = "in"
_LONGEST_ERROR = 2**14
_PAGE, _LARGEST_PAGE = 20, 100
_POLL_SECONDS, _MOST_POLLS = 0.02, 200


class Expansion(NamedTuple):
    """A request with ids replaced by what they stand for."""

    sent: bytes  # for the upstream: without our ids
    read: bytes  # for the lookup: also without a miss's id, if we know its turns
    previous: str = ""  # that id


class Issued(NamedTuple):
    """A hit's reply under its own id."""

    reply: Json
    renew: Callable[[bytes], bytes]  # gives the reply's body another id of the same record
    held: int  # the bytes that `renew` keeps in memory


def may_hold_ids(path: str, body: bytes | None = None) -> bool:
    """Whether a request can refer to earlier responses. Its body may not have been read yet."""
    if body is None:
        return "/responses/" in path
    return "/responses" in path and (b'id"' in body or b"_askonce" in body)


class HeldError:
    """Stands before `send`, and holds back an error that may be about an item which is gone."""

    def __init__(self, send: Send) -> None:
        self.messages: list[MutableMapping[str, Any]] = []
        self._send = send

    async def __call__(self, message: MutableMapping[str, Any]) -> None:
        if not (self.messages or message.get("status") in (400, 404)):
            return await self._send(message)
        self.messages.append(message)
        if len(self.body()) > _LONGEST_ERROR:
            await self.release()
        return None

    def body(self) -> bytes:
        return b"".join(message.get("body", b"") for message in self.messages)

    async def release(self) -> None:
        messages, self.messages = self.messages, []
        for message in messages:
            await self._send(message)


class ResponseIds:
    """Issues and resolves the ids of hits."""

    def __init__(self, cache: BaseCache, ignored_headers: Collection[str], *, alone: bool) -> None:
        self.records = ResponseRecords(cache, ignored_headers, alone=alone)
        self._deleting = asyncio.Lock()  # or a locked store would hold up every thread

    def issue(self, asked: Asked, result: Result, reply: Json, *, own_items: bool) -> Issued:
        """It waits for nothing. Raises `Uncacheable` if the id could not be continued."""
        if not asked.plan.reply_options.kept:
            handle = _unrecorded_handle()
            return Issued(_under(handle, reply, own_items), _renewer(handle, _unrecorded_handle), 0)
        shared = self.records.keep_hit(asked, result, reply, own_items)
        handle = self.records.next_handle(shared)
        renew = _renewer(handle, partial(self.records.next_handle, shared))
        return Issued(_under(handle, reply, own_items), renew, shared.transcript.size())

    async def expand(self, body: bytes, headers: Headers) -> Expansion:
        if not (b"_askonce" in body or PREVIOUS.encode() in body):
            return Expansion(body, body)
        return await _patiently(partial(self._expand, body, headers))

    async def without_lost_items(self, body: bytes, headers: Headers, error: bytes) -> bytes | None:
        """The request without the provider's item ids, if the error is about one that a hit gave.

        A cached tool call keeps its first caller's item ids, and that caller may have deleted them.
        """
        with suppress(Refused, *MISSHAPEN):
            return await _patiently(partial(self._without_lost_items, body, headers, error))
        return None

    async def serve(
        self,
        method: str,
        path: re.Match[str],
        query: str,
        headers: Headers,
        check_credential: Callable[[], Awaitable[None]],
    ) -> Reply:
        """Answers a request to a `RESOURCE`. We can't tell a refreshed token from a forged one."""
        handle, options = path[1], dict(parse_qsl(query))
        record = await _patiently(partial(self._find, handle, headers))
        if not self.records.was_made_with(record, headers):
            await check_credential()
        response, kind = record["response"], JSON
        if (method, path[2]) == ("DELETE", None):
            async with self._deleting:
                await _patiently(partial(self.records.delete, handle, headers))
            body = encode({"id": response["id"], "object": "response", "deleted": True})
        elif (method, path[2]) == ("GET", None) and options.get("stream") == "true":
            kind, body = EVENT_STREAM, await asyncio.to_thread(_streamed, response, options)
        elif (method, path[2]) == ("GET", None):
            body = encode(response)
        elif (method, path[2]) == ("GET", "/input_items"):
            body = encode(await asyncio.to_thread(_page, record["input"], handle, options))
        else:
            raise Refused(400, "A response from the cache can only be read, continued or deleted.")
        return Reply(200, [kind, date(time.time())], body)

    async def note_deletion(self, path: str, headers: Headers) -> None:
        """A DELETE is on its way to the provider. What we keep of that response goes too."""
        if found := _ANY_RESPONSE.fullmatch(path):
            async with self._deleting:
                with suppress(Refused):  # it ends within the hour
                    await _patiently(partial(self.records.delete_miss, found[1], headers))

    def _find(self, handle: str, headers: Headers) -> Json:
        if (record := self.records.find(handle, headers)) is None:
            raise Refused(404, "No response with this id was found.")
        return record | {"response": _under(handle, record["response"], record["own_items"])}

    def _expand(self, body: bytes, headers: Headers) -> Expansion:
        try:
            request = parse_request(body)
        except Refused:  # the planner says why
            return Expansion(body, body)
        given, previous = request.get("input", []), request.get(PREVIOUS)
        if not isinstance(given, str | list):
            return Expansion(body, body)
        find = cache(partial(self._find, headers=headers))
        items = _expanded(input_items(given), find, LARGEST_BODY - len(body))
        if ours := _RESPONSE_ID.fullmatch(str(previous)):
            body = _continuing(request, find(ours[1]), items)
            return Expansion(body, body)
        if items != input_items(given):
            body = encode(request | {"input": items})
        with suppress(StoreError, Refused):  # the provider can still continue it
            if isinstance(previous, str) and (record := self.records.find_miss(previous, headers)):
                return Expansion(body, _continuing(request, record, items), previous)
        return Expansion(body, body)

    def _without_lost_items(self, body: bytes, headers: Headers, error: bytes) -> bytes | None:
        request, named = parse_request(body), set(re.findall(r"[\w-]+", error.decode()))
        lost = next((item["id"] for item in request["input"] if item.get("id") in named), None)
        if lost is None or not self.records.find_item(lost, headers):
            return None
        items: list[Json] = []
        for item in request["input"]:
            served = "id" in item and self.records.find_item(str(item["id"]), headers)
            items += _resendable([served if _is_reference(item) else item]) if served else [item]
        return _bounded(encode(request | {"input": items}))


async def _patiently(read: Callable[[], T]) -> T:
    """Read the store in a thread, and again while a record is on its way from another worker."""
    for _ in range(_MOST_POLLS):
        try:
            return await asyncio.to_thread(read)
        except NotYet:
            await asyncio.sleep(_POLL_SECONDS)
        except StoreError:
            raise Refused(503, "The store that holds this response can't be reached.") from None
    raise Refused(404, "No response with this id was found.")


def _expanded(items: list[Any], find: Callable[[str], Json], room: int) -> list[Any]:
    """The items without our ids. The references among them may add `room` bytes."""

    @cache
    def referred_to(prefix: str, handle: str, index: str) -> tuple[list[Json], int]:
        record = find(handle)
        among = record["input"] if prefix == _INPUT_PREFIX else record["response"]["output"]
        if int(index) >= len(among):
            raise Refused(404, "No item with this id was found.")
        found = _resendable([among[int(index)]])
        return found, len(encode(found))

    expanded = []
    for item in items:
        if not (ours := isinstance(item, dict) and _ITEM_ID.fullmatch(str(item.get("id")))):
            expanded.append(item)
        elif not _is_reference(item):
            expanded += _resendable([item])
        else:
            found, size = referred_to(*ours.groups())
            expanded += found
            if (room := room - size) < 0:
                raise _too_large()
    return expanded


def _continuing(request: Json, record: Json, items: list[Any]) -> bytes:
    earlier = [*record["input"], *_resendable(record["response"]["output"])]
    return _bounded(encode(without(request, PREVIOUS) | {"input": earlier + items}))


def _bounded(body: bytes) -> bytes:
    if len(body) > LARGEST_BODY:
        raise _too_large()
    return body


def _too_large() -> Refused:
    return Refused(
        413, f"With what its ids stand for, the request is over {LARGEST_BODY >> 20} MB."
    )


def _is_reference(item: Json) -> bool:
    return item.keys() <= {"id", "type"} and item.get("type") in (None, "item_reference")


def _unrecorded_handle() -> str:
    return "0" * NAME_DIGITS + secrets.token_hex(SERIAL_DIGITS // 2)


def _renewer(handle: str, another: Callable[[], str]) -> Callable[[bytes], bytes]:
    return lambda body: body.replace(handle.encode(), another().encode())


def _under(handle: str, reply: Json, own_items: bool) -> Json:
    output = [
        item | {"id": f"{_ITEM_PREFIXES.get(item['type'], 'msg')}_askonce{handle}{index}"}
        for index, item in enumerate(reply["output"])
    ]
    return reply | {
        "id": f"resp_askonce{handle}",
        "output": output if own_items else reply["output"],
    }


def _resendable(output: list[Json]) -> list[Json]:
    """Output items in a form that can be sent upstream as input.

    The provider would look up each id, and takes no reasoning that lacks one.
    """
    return [without(item, "id") for item in output if item.get("type") != "reasoning"]


def _streamed(response: Json, options: dict[str, str]) -> bytes:
    if not re.fullmatch(r"-?[0-9]{1,9}", after := options.get("starting_after", "-1")):
        raise Refused(400, "starting_after must be an event's sequence number.")
    events = Responses().events(response, ReplyOptions(True, True, {}))
    return Responses.framing.frames_of(e for e in events if e["sequence_number"] > int(after))


def _page(given: list[Json], handle: str, options: dict[str, str]) -> Json:
    prefix = f"{_INPUT_PREFIX}_askonce{handle}"
    items = [_listed(item, f"{prefix}{index}") for index, item in enumerate(given)]
    items = items if options.get("order") == "asc" else items[::-1]
    ids = [item["id"] for item in items]
    start = ids.index(options["after"]) + 1 if options.get("after") in ids else 0
    limit = options.get("limit", str(_PAGE))
    if limit not in map(str, range(1, _LARGEST_PAGE + 1)):
        raise Refused(400, f"limit must be a number from 1 to {_LARGEST_PAGE}.")
    page = items[start : start + int(limit)]
    ends = {"first_id": page[0]["id"], "last_id": page[-1]["id"]} if page else {}
    return {"object": "list", "data": page, "has_more": start + len(page) < len(items)} | ends


def _listed(item: Json, item_id: str) -> Json:
    """An input item in the full form in which the provider lists it."""
    if isinstance(text := item.get("content"), str):
        kind = "output_text" if item.get("role") == "assistant" else "input_text"
        item = item | {"content": [{"type": kind, "text": text}]}
    return {"id": item_id, "type": "message", "status": "completed"} | item
