"""OpenAI's Responses API."""

import time
import uuid
from collections.abc import Iterator

from askonce.gateway.documents import Json, decode_object
from askonce.gateway.framing import Framing
from askonce.gateway.protocols import openai
from askonce.gateway.protocols.base import (
    Assembler,
    Protocol,
    ReplyOptions,
    Uncacheable,
    drop_hints,
    require_inline,
    require_none_of,
    require_own_tools,
    without,
)
from askonce.prompts.conversation import Conversation, Spot, Turn

# By the kind of a tool call: the field that holds its input, and the events that carry it.
_CALLS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
_CALL_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_ENDINGS = ("response.completed", "response.incomplete")


class Responses(Protocol):
    """The protocol of `/responses`."""

    name = "responses"
    path = openai.path_of(name)
    provider = openai.OPENAI
    ignored = openai.IGNORED
    personal = openai.PERSONAL
    conversation_field = "input"
    instructions_field = "instructions"
    reply_field = "output"
    has_own_ids = True

    def read(self, request: Json) -> Conversation:
        require_none_of(request, "previous_response_id", "conversation", "background", "prompt")
        require_none_of(request.get("prompt_cache_options") or {}, "prewarm")
        require_own_tools(request, ("function", "custom"))
        conversation = Conversation()
        if request.get("instructions"):
            conversation.instructions.append(Spot(request, "instructions"))
        if isinstance(request["input"], str):
            conversation.turns.append(Turn("user", request, [Spot(request, "input")]))
            return conversation
        conversation.messages = request["input"]
        last = request["input"][-1]
        conversation.exact_only = not (
            last.get("role") == "user" or last.get("type") in _CALL_OUTPUTS
        )
        for item in request["input"]:
            _read_item(drop_hints(item), conversation)
        return conversation

    def keyed(self, request: Json) -> Json:
        """The empty fields are part of the storage format."""
        blanks = ("user", "safety_identifier", "metadata") if _is_kept(request) else ()
        keyed = super().keyed(request) | dict.fromkeys(blanks)
        return without(keyed, "store") if request.get("store") is None else keyed

    def reply_options(self, request: Json, target: str) -> ReplyOptions:
        return super().reply_options(request, target)._replace(kept=_is_kept(request))

    def asking(self, request: Json, question: str) -> Json:
        if request.get("input"):
            return super().asking(request, question)
        return request | {"input": question}

    def as_clients_send(self, request: Json, *, exactly: bool) -> Json:
        return {"store": False} | request  # null in a request stands for the default

    def assembler(self, framing: Framing) -> Assembler:
        return _ResponseAssembler(framing)

    def events(self, reply: Json, options: ReplyOptions) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(_response_events(reply)):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def output_format(self, request: Json) -> Json:
        return (request.get("text") or {}).get("format") or {}

    def reply_saying(self, text: str, model: str) -> Json:
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }
        return {
            "id": f"resp_{uuid.uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": model,
            "output": [message],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 0,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": 0,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": 0,
            },
        }


def _is_kept(request: Json) -> bool:
    return request.get("store") is not False


def _read_item(item: Json, conversation: Conversation) -> None:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    if kind == "message":
        role, content, spots = item["role"], item["content"], _texts(item, "content")
        if role in ("user", "assistant"):
            only_text = isinstance(content, str) or len(content) == len(spots)
            conversation.turns.append(Turn(role, item, spots, only_text))
        else:
            conversation.instructions += spots
    elif kind in _CALL_OUTPUTS:
        conversation.turns.append(Turn("tool", item, []))
        conversation.material += [spot.text for spot in _texts(item, "output")]
    elif kind == "reasoning" or kind in _CALLS:
        conversation.turns.append(Turn("assistant", item, [], only_text=kind == "reasoning"))
    else:
        raise Uncacheable


def _texts(item: Json, key: str) -> list[Spot]:
    if isinstance(item[key], str):
        return [Spot(item, key)]
    for part in item[key]:
        if drop_hints(part)["type"] in ("input_image", "input_file"):
            require_inline(part.get("image_url") or part.get("file_data") or "")
        elif part["type"] not in ("input_text", "output_text", "refusal"):
            raise Uncacheable
    return [Spot(part, "text") for part in item[key] if part["type"].endswith("_text")]


def _response_events(reply: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = reply | {"status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(reply["output"]):
        yield "output_item.added", {"output_index": index, "item": _emptied(item)}
        for kind, fields in _item_events(item):
            yield kind, {"item_id": item.get("id"), "output_index": index, **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield reply["status"], {"response": reply}


def _emptied(item: Json) -> Json:
    blanks: Json = {"status": "in_progress", "content": [], "summary": []}
    blanks |= {_CALLS[item["type"]][0]: ""} if item["type"] in _CALLS else {}
    return item | {name: blank for name, blank in blanks.items() if item.get(name)}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] in _CALLS:
        field, events = _CALLS[item["type"]]
        yield f"{events}.delta", {"delta": item[field]}
        yield f"{events}.done", {field: item[field], "name": item["name"]}
    for index, part in enumerate(item.get("summary") or ()):
        place = {"summary_index": index}
        yield from _part_events(part, "reasoning_summary_part", "reasoning_summary_text", place)
    for index, part in enumerate(item.get("content") or ()):
        yield from _part_events(part, "content_part", part["type"], {"content_index": index})


def _part_events(part: Json, frame: str, kind: str, place: Json) -> Iterator[tuple[str, Json]]:
    field = "refusal" if kind == "refusal" else "text"
    extra = {"logprobs": part.get("logprobs") or []} if kind == "output_text" else {}
    yield f"{frame}.added", place | {"part": part | {field: ""}}
    yield f"{kind}.delta", place | extra | {"delta": part.get(field, "")}
    yield f"{kind}.done", place | extra | {field: part.get(field, "")}
    yield f"{frame}.done", place | {"part": part}


class _ResponseAssembler(Assembler):
    terminators = tuple(map(str.encode, _ENDINGS))

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self._items: dict[int, Json] = {}

    def add(self, data: bytes) -> Json | None:
        event = decode_object(data)
        if event["type"] in ("error", "response.failed"):
            raise ValueError("the stream failed")
        if event["type"] == "response.output_item.done":
            self._items[event["output_index"]] = event["item"]
        if event["type"] not in _ENDINGS:
            return None
        reply: Json = event["response"]
        return reply | {
            "output": reply.get("output") or [*map(self._items.get, sorted(self._items))]
        }
