"""Anthropic's Messages API."""

import importlib
import re
import uuid
from collections.abc import Iterator

from askonce.errors import SettingError
from askonce.gateway.asgi import Headers
from askonce.gateway.documents import Json, decode_object, encode
from askonce.gateway.framing import Framing
from askonce.gateway.protocols.base import (
    Assembler,
    Protocol,
    ReplyOptions,
    Uncacheable,
    append,
    drop_hints,
    joined,
    require_none_of,
    require_own_tools,
    without,
)
from askonce.gateway.protocols.endpoint import Provider
from askonce.gateway.protocols.openai import API_ROOT, OpenAI
from askonce.prompts.conversation import Conversation, Spot, Turn

_STATEFUL = (
    "container", "diagnostics", "thread", "resumption", "compaction", "mcp_servers",
    "fallback_credit_token",
)  # fmt: skip
_THINKING = ("thinking", "redacted_thinking")
_SELF_CONTAINED = ("text", "tool_use", *_THINKING)
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")
# By the kind of a delta: the field that it extends.
_FRAGMENTS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_ERROR_KINDS = {404: "not_found_error", 413: "request_too_large", 504: "timeout_error"}


class Anthropic(OpenAI):
    """Its base URLs work as OpenAI's do."""

    impersonal_hosts = r"api\.anthropic\.com"
    key_headers = (b"x-api-key",)
    own_url = "https://api.anthropic.com/v1"
    mounts = (*OpenAI.mounts, "/anthropic/v1")

    def claims(self, path: str, headers: Headers) -> bool:
        starts = ("/v1/messages/", "/anthropic/v1/")
        return path.startswith(starts) or b"anthropic-version" in dict(headers)

    def error(self, status: int, message: str) -> Json:
        kind = _ERROR_KINDS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}, "request_id": None}

    def key_variable(self, path: str) -> str:
        return "ANTHROPIC_API_KEY"

    def client_headers(self, path: str, key: str | None, given: dict[str, str]) -> dict[str, str]:
        version = given.get("anthropic-version") or _installed_version()
        return Provider.client_headers(self, path, key, given) | {"anthropic-version": version}


def _installed_version() -> str:
    """The `anthropic-version` header that the installed SDK sends."""
    try:
        client = importlib.import_module("anthropic").Anthropic(api_key="unused")
    except ImportError:
        raise SettingError("give the --header 'anthropic-version: ...' that clients send") from None
    with client:
        return str(client.default_headers["anthropic-version"])


class Messages(Protocol):
    """The protocol of `/messages`."""

    name = "messages"
    path = re.compile(f"(?:{API_ROOT}|/anthropic/v1)/messages")
    provider = Anthropic()
    ignored = frozenset({"stream", "metadata", "service_tier", "speed", "cache_control"})
    personal = ("metadata",)
    instructions_field = "system"
    reply_field = "content"
    usage_fields = (
        ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
        ("output_tokens",),
    )

    def read(self, request: Json) -> Conversation:
        require_none_of(request, *_STATEFUL)
        require_own_tools(request, (None, "custom"))
        if request.get("max_tokens") == 0:
            raise Uncacheable
        conversation = Conversation(request["messages"], _texts(request, "system", []))
        for message in request["messages"]:
            role, spots = message["role"], _texts(message, "content", conversation.material)
            kinds = _kinds(message["content"])
            only_text = kinds <= {"text", *_THINKING}
            if role == "system":
                conversation.instructions += spots
            elif role == "user":
                conversation.turns.append(
                    Turn(role if spots else "tool", message, spots, only_text)
                )
            else:
                conversation.turns.append(Turn("assistant", message, spots, only_text))
            # The last message decides.
            asks = bool(spots) and "tool_result" not in kinds
            conversation.exact_only = role != "user" or not (asks or kinds == {"tool_result"})
        return conversation

    def as_clients_send(self, request: Json, *, exactly: bool) -> Json:
        if exactly and "max_tokens" not in request:
            raise SettingError("give a --request file with the max_tokens that the clients send")
        return request

    def assembler(self, framing: Framing) -> Assembler:
        return _MessageAssembler(framing)

    def events(self, reply: Json, options: ReplyOptions) -> Iterator[Json]:
        stop = {name: reply[name] for name in _STOP_FIELDS if name in reply}
        usage = reply.get("usage") or {"output_tokens": 0}
        begun: Json = (
            reply | dict.fromkeys(stop) | {"content": [], "usage": usage | {"output_tokens": 0}}
        )
        yield {"type": "message_start", "message": begun}
        for index, block in enumerate(reply["content"]):
            blank, deltas = _taken_apart(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | blank}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}

    def output_format(self, request: Json) -> Json:
        config = request.get("output_config") or {}
        return config.get("format") or request.get("output_format") or {}

    def reply_saying(self, text: str, model: str) -> Json:
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }


def _texts(holder: Json, key: str, material: list[str]) -> list[Spot]:
    """The text blocks. Documents and tool results are added to `material`."""
    if isinstance(holder.get(key), str):
        return [Spot(holder, key)]
    blocks = [drop_hints(block) for block in holder.get(key) or ()]
    for block in blocks:
        if block["type"] in ("image", "document"):
            _read_source(block["source"], material)
        elif block["type"] in ("tool_result", "search_result"):
            material += [spot.text for spot in _texts(block, "content", material)]
        elif block["type"] not in _SELF_CONTAINED:
            raise Uncacheable
    return [Spot(block, "text") for block in blocks if block["type"] == "text"]


def _read_source(source: Json, material: list[str]) -> None:
    if source["type"] == "text":
        material.append(Spot(source, "data").text)
    elif source["type"] == "content":
        material += [spot.text for spot in _texts(source, "content", material)]
    elif source["type"] != "base64":
        raise Uncacheable


def _kinds(content: str | list[Json]) -> set[str]:
    return {"text"} if isinstance(content, str) else {block["type"] for block in content}


def _taken_apart(block: Json) -> tuple[Json, list[Json]]:
    """The fields that start out empty, and the deltas that fill them."""
    if block["type"] == "tool_use":
        arguments = encode(block["input"]).decode()
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
    fields = {"text": ["text"], "thinking": ["thinking", "signature"]}.get(block["type"], [])
    fields = [name for name in fields if block.get(name)]
    citations = block.get("citations") or ()
    deltas = [{"type": "citations_delta", "citation": citation} for citation in citations]
    deltas += [{"type": f"{name}_delta", name: block[name]} for name in fields]
    blank: Json = {"citations": []} if citations else {}
    return blank | dict.fromkeys(fields, ""), deltas


class _MessageAssembler(Assembler):
    terminators = (b"message_stop",)

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self._reply: Json = {}
        self._blocks: dict[int, Json] = {}

    def add(self, data: bytes) -> Json | None:
        event = decode_object(data)
        match event["type"]:
            case "message_start":
                self._reply = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                _extend(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                self._reply |= event["delta"] | without(event, "type", "delta", "usage")
                counted = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                self._reply["usage"] = (self._reply.get("usage") or {}) | counted
            case "message_stop":
                blocks = [_finished(self._blocks[index]) for index in sorted(self._blocks)]
                return self._reply | {"content": [*self._reply["content"], *blocks]}
            case "error":
                raise ValueError("the stream failed")
        return None


def _extend(block: Json, delta: Json) -> None:
    """Adds a delta to its block.

    An unknown kind of delta raises, since the reply would be stored without it.
    """
    if delta["type"] == "citations_delta":
        block["citations"] = block.get("citations") or []
        block["citations"].append(delta["citation"])
    else:
        append(block, _FRAGMENTS[delta["type"]], delta[_FRAGMENTS[delta["type"]]])


def _finished(arrived: Json) -> Json:
    block: Json = joined(arrived)
    if arguments := block.pop("partial_json", ""):
        block["input"] = decode_object(arguments)
    return block
