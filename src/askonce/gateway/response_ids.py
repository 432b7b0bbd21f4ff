"""Gives a hit of the Responses API ids of its own, and stands in for the provider behind them.

The first caller's id would open that caller's conversation. So the gateway keeps a record of the
hit's own input and the served output. The id names that record, and ends in random digits, so that
repeats of one request share a record and can still be deleted one by one.
"""

import re
import secrets
import time
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl

from askonce.base import BaseCache
from askonce.errors import StoreError
from askonce.gateway.asgi import EVENT_STREAM, JSON, Headers, Refused, Reply, parse_request
from askonce.gateway.documents import Json, decode_object, encode
from askonce.gateway.headers import date, identifying, read_options
from askonce.gateway.planning import Plan, digest
from askonce.gateway.protocols.base import ReplyOptions, without
from askonce.gateway.protocols.openai import API_ROOT
from askonce.gateway.protocols.responses import Responses

MARK = b"_askonce"
_HANDLE = r"_askonce([0-9a-f]{44})"  # the record's name, then the random digits
_RESPONSE_ID = re.compile(f"resp{_HANDLE}")
_ITEM_ID = re.compile(rf"[a-z]{{1,4}}{_HANDLE}\d{{1,4}}")
RESOURCE = re.compile(rf"{API_ROOT}/responses/resp{_HANDLE}(/\w+)?")
_NAME_DIGITS, _RANDOM_BYTES = 32, 6
_ITEM_PREFIXES = {"reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
_LIFETIME = 30 * 86_400.0  # as long as OpenAI keeps a response
_PAGE, _LARGEST_PAGE = 20, 100


class ResponseIds:
    """Issues and resolves the ids of hits. Its methods block."""

    def __init__(self, cache: BaseCache, ignored_headers: Collection[str]) -> None:
        self._engine = cache.engine
        self._ignored_headers = ignored_headers

    def issue(self, plan: Plan, reply: Json, *, own_items: bool) -> Json:
        """The reply under a new id, which is readable on every worker. Raises `StoreError`."""
        envelope, name = plan.envelope, "0" * _NAME_DIGITS
        if plan.reply_options.kept:
            record = {
                "input": _items(decode_object(envelope.incoming.body)["input"]),
                "response": reply,
                "own_items": own_items,
                "namespace": envelope.options.namespace,
            }
            name = self._keep(encode(record), envelope.incoming.headers, envelope.owner_tags)
        return _under(name + secrets.token_hex(_RANDOM_BYTES), reply, own_items)

    def expanded(self, body: bytes, headers: Headers) -> bytes:
        """The request with each of our ids replaced by what it stands for."""
        request = parse_request(body)
        given = request.get("input", [])
        if not isinstance(given, str | list):
            return body
        items: list[Any] = []
        previous = _RESPONSE_ID.fullmatch(str(request.get("previous_response_id")))
        if previous:
            record = self._find(previous[1], headers)
            items += [*record["input"], *_resendable(record["response"]["output"])]
            del request["previous_response_id"]
        elif isinstance(given, str):
            return body
        for item in _items(given):
            items += self._expanded_item(item, headers)
        return body if items == given and not previous else encode(request | {"input": items})

    def serve(self, method: str, path: re.Match[str], query: str, headers: Headers) -> Reply:
        """Answers a request to a `RESOURCE`."""
        handle, options = path[1], dict(parse_qsl(query))
        record, kind = self._find(handle, headers), JSON
        if (method, path[2]) == ("DELETE", None):
            self._engine.records.put(digest("deleted", handle), b"1", _LIFETIME)
            body = encode({"id": record["response"]["id"], "object": "response", "deleted": True})
        elif (method, path[2]) == ("GET", None):
            stream = options.get("stream") == "true"
            kind = EVENT_STREAM if stream else JSON
            body = Responses().body(record["response"], ReplyOptions(stream, True, {}))
        elif (method, path[2]) == ("GET", "/input_items"):
            body = encode(_page(record["input"], handle, options))
        else:
            raise Refused(400, "A response from the cache can only be read, continued or deleted.")
        return Reply(200, [kind, date(time.time())], body)

    def _keep(self, record: bytes, headers: Headers, tags: tuple[str, ...]) -> str:
        # Each day has its own record, so that an id lasts its time however old its twin is.
        day = int(self._engine.settings.clock() // 86_400)
        name = digest(self._engine.settings.secret, record, tags, day).hex()[:_NAME_DIGITS]
        key = self._key(name, headers)
        if self._engine.records.get(key) == [None]:
            self._engine.records.put(key, record, _LIFETIME, tags)
        return name

    def _key(self, name: str, headers: Headers) -> bytes:
        """The name of an id's record. It covers the caller's headers, so no other finds it."""
        return digest("response", name, identifying(headers, self._ignored_headers))

    def _find(self, handle: str, headers: Headers) -> Json:
        key = self._key(handle[:_NAME_DIGITS], headers)
        try:
            data, is_deleted = self._engine.records.get(key, digest("deleted", handle))
        except StoreError:
            raise Refused(503, "The store that holds this response can't be reached.") from None
        record = decode_object(data) if data and not is_deleted else None
        if record is None or read_options(headers).namespace not in ("", record["namespace"]):
            raise Refused(404, "No response with this id was found.")
        return record | {"response": _under(handle, record["response"], record["own_items"])}

    def _expanded_item(self, item: Any, headers: Headers) -> list[Any]:
        ours = isinstance(item, dict) and _ITEM_ID.fullmatch(str(item.get("id")))
        if not ours:
            return [item]
        if item.keys() <= {"id", "type"} and item.get("type") in (None, "item_reference"):
            output = self._find(ours[1], headers)["response"]["output"]
            return _resendable([found for found in output if found["id"] == item["id"]])
        return _resendable([item])


def renewed(response_id: str, body: bytes) -> bytes:
    """A reply's body under another id of the same record."""
    handle = response_id.removeprefix("resp_askonce")
    other = handle[:_NAME_DIGITS] + secrets.token_hex(_RANDOM_BYTES)
    return body.replace(handle.encode(), other.encode())


def _under(handle: str, reply: Json, own_items: bool) -> Json:
    output = [
        item | {"id": f"{_ITEM_PREFIXES.get(item['type'], 'msg')}_askonce{handle}{index}"}
        for index, item in enumerate(reply["output"])
    ]
    return reply | {
        "id": f"resp_askonce{handle}",
        "output": output if own_items else reply["output"],
    }


def _items(given: str | list[Any]) -> list[Any]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _resendable(output: list[Json]) -> list[Json]:
    """Output items in a form that can be sent upstream as input.

    The provider would look up each id, and takes no reasoning that lacks one.
    """
    return [without(item, "id") for item in output if item.get("type") != "reasoning"]


def _page(given: list[Json], handle: str, options: dict[str, str]) -> Json:
    items = [_listed(item, f"in_askonce{handle}{index}") for index, item in enumerate(given)]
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
