"""OpenAI's chat completions, and the servers that copy them."""

import time
import uuid
from collections.abc import Iterator

from askonce.gateway import sse
from askonce.gateway.documents import Json, decode_object, with_field
from askonce.gateway.protocols.base import (
    MISSHAPEN,
    OPENAI_IGNORED,
    Assembler,
    Conversation,
    Ending,
    Protocol,
    Spot,
    Uncacheable,
    Wishes,
    append,
    drop_hints,
    joined,
    require_inline,
    require_none_of,
    require_own_tools,
    without,
)

_DONE = b"[DONE]"
# A delta's other strings are fragments. Some servers repeat these in each delta.
_WHOLE = frozenset({"role", "id", "type", "name", "format"})


class Chat(Protocol):
    ignored = OPENAI_IGNORED | {"prediction"}
    names_events = False
    usage_fields = ("prompt_tokens", "completion_tokens")

    def read(self, request: Json) -> Conversation:
        require_none_of(request, "audio", "web_search_options", "store")
        require_none_of(request, "data_sources", "enable_search")  # Azure's and Qwen's retrieval
        require_own_tools(request, ("function", "custom"))
        if request.get("n") not in (None, 1):
            raise Uncacheable
        conversation = Conversation(exact_only=request["messages"][-1]["role"] != "user")
        for message in request["messages"]:
            spots = _texts(message)
            if message["role"] == "user":
                conversation.turns.append(spots)
            elif message["role"] in ("system", "developer"):
                conversation.instructions += [spot.text for spot in spots]
            elif message["role"] != "assistant":
                conversation.material += [spot.text for spot in spots]
        return conversation

    def wishes(self, request: Json) -> Wishes:
        wishes = super().wishes(request)
        options = request.get("stream_options") or {}
        return wishes._replace(usage=not wishes.stream or bool(options.get("include_usage")))

    def asking_for_usage(self, body: bytes) -> bytes:
        options = decode_object(body).get("stream_options") or {}
        return with_field(body, "stream_options", options | {"include_usage": True})

    def tailor(self, frame: bytes, wishes: Wishes, following: bool) -> bytes:
        if not wishes.usage and b'"prompt_tokens"' in frame and _holds_only_usage(frame):
            return b""
        return super().tailor(frame, wishes, following)

    def assembler(self) -> Assembler:
        return _Chunks()

    def stream(self, reply: Json, wishes: Wishes) -> bytes:
        return super().stream(reply, wishes) + b"data: %b\n\n" % _DONE

    def events(self, reply: Json, wishes: Wishes) -> Iterator[Json]:
        common = without(reply, "choices", "usage") | {"object": "chat.completion.chunk"}
        common |= {"usage": None} if wishes.usage else {}
        for choice in reply["choices"]:
            blank = {"index": choice.get("index", 0), "logprobs": None, "finish_reason": None}
            for part in _parts(choice):
                yield common | {"choices": [blank | part]}
        if wishes.usage and reply.get("usage"):
            yield common | {"choices": [], "usage": reply["usage"]}

    def ending(self, reply: Json) -> Ending:
        [choice] = reply["choices"]
        message, reason = choice["message"], choice["finish_reason"]
        if reply.get("error") or message.get("refusal"):
            return Ending.UNFIT
        if message.get("tool_calls") or message.get("function_call"):
            complete = reason in ("stop", "tool_calls", "function_call")
            return Ending.TOOL_CALL if complete else Ending.UNFIT
        return Ending.COMPLETE if reason == "stop" and self.text(reply).strip() else Ending.UNFIT

    def text(self, reply: Json) -> str:
        content = reply["choices"][0]["message"].get("content") or ""
        return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)

    def reply_saying(self, text: str, model: str) -> Json:
        message = {"role": "assistant", "content": text, "refusal": None}
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }


def _texts(message: Json) -> list[Spot]:
    content = drop_hints(message).get("content")
    if isinstance(content, str):
        return [Spot(message, "content")]
    for part in content or ():
        kind = drop_hints(part)["type"]
        if kind.endswith("_url"):
            require_inline(part[kind]["url"])
        elif kind == "file":
            require_inline(part["file"].get("file_data", ""))
        elif kind not in ("text", "refusal") and not _is_inline_audio(part):
            raise Uncacheable
    return [Spot(part, "text") for part in content or () if part["type"] == "text"]


def _is_inline_audio(part: Json) -> bool:
    """Some servers take a URL in place of the base64."""
    return part["type"] == "input_audio" and "://" not in part["input_audio"]["data"][:10]


def _holds_only_usage(frame: bytes) -> bool:
    try:
        chunk = decode_object(sse.data_of(frame))
    except MISSHAPEN:
        return False
    return bool(chunk.get("usage")) and not chunk.get("choices")


def _parts(choice: Json) -> Iterator[Json]:
    """Reasoning comes before the text, as clients that show both expect."""
    message = choice["message"]
    content, calls = message.get("content"), message.get("tool_calls")
    opening = {"role": "assistant", "content": "" if isinstance(content, str) else None}
    yield {"delta": opening | without(message, "content", "tool_calls")}
    if content:
        yield {"delta": {"content": content}, "logprobs": choice.get("logprobs")}
    for index, call in enumerate(calls or ()):
        yield {"delta": {"tool_calls": [call | {"index": index}]}}
    yield without(choice, "message", *(["logprobs"] if content else [])) | {"delta": {}}


class _Chunks(Assembler):
    def __init__(self) -> None:
        self._reply: Json = {}
        self._choice: Json = {"index": 0, "finish_reason": None}
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: dict[object, Json] = {}

    def add(self, data: bytes) -> Json | None:
        if data == _DONE:
            calls = {"tool_calls": list(self._calls.values())} if self._calls else {}
            choice = joined(self._choice | {"message": self._message | calls})
            return self._reply | {"object": "chat.completion", "choices": [choice]}
        chunk = decode_object(data)
        if chunk.get("error"):
            raise ValueError("the stream failed")
        chunk.pop("obfuscation", None)
        for choice in chunk.pop("choices", None) or ():
            self._add_choice(choice)
        _overwrite(self._reply, chunk)
        return None

    def _add_choice(self, choice: Json) -> None:
        if choice.get("index"):
            raise ValueError("more than one choice")
        delta = choice.pop("delta", None) or {}
        for call in delta.pop("tool_calls", None) or ():
            # A server that numbers no calls gives each an id.
            place = call.pop("index", None)
            place = call["id"] if place is None else place
            _merge(self._calls.setdefault(place, {}), call)
        _merge(self._message, delta)
        _merge(self._choice, {"logprobs": choice.pop("logprobs", None)})
        _overwrite(self._choice, choice)


def _overwrite(whole: Json, part: Json) -> None:
    """Azure opens with an empty id and model, and usage is null until the end."""
    for key, value in part.items():
        if value or key not in whole:
            whole[key] = value


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, str) and key not in _WHOLE:
            append(whole, key, value)
        elif isinstance(value, dict):
            whole[key] = whole.get(key) or {}
            _merge(whole[key], value)
        elif _continues(key, whole.get(key), value):
            whole[key] += value
        elif value or key not in whole:
            whole[key] = value


def _continues(key: str, so_far: object, value: object) -> bool:
    """A function's name comes in pieces from some servers, and over and over from others."""
    return bool(so_far and value) and (
        isinstance(value, list) or (key == "name" and value != so_far)
    )
