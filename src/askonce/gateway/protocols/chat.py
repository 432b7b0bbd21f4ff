"""OpenAI's chat completions, and the servers that copy them."""

import time
import uuid
from collections.abc import Iterator

from askonce.gateway import sse
from askonce.gateway.documents import Json, decode_object, with_field
from askonce.gateway.framing import EVENTS, Framing
from askonce.gateway.protocols import openai
from askonce.gateway.protocols.base import (
    MISSHAPEN,
    Assembler,
    Protocol,
    ReplyOptions,
    Uncacheable,
    append,
    drop_hints,
    joined,
    require_inline,
    require_none_of,
    require_own_tools,
    without,
)
from askonce.prompts.conversation import Conversation, Spot, Turn

_DONE = b"[DONE]"
# A delta's other strings are fragments. Some servers repeat these in each delta.
_WHOLE = frozenset({"role", "id", "type", "name", "format", "signature"})


class Chat(Protocol):
    """The protocol of `/chat/completions`."""

    name = "chat/completions"
    path = openai.path_of(name)
    provider = openai.OPENAI
    ignored = openai.IGNORED | {"prediction"}
    personal = openai.PERSONAL
    reply_field = "choices"
    framing = EVENTS
    usage_fields = (("prompt_tokens",), ("completion_tokens",))

    def read(self, request: Json) -> Conversation:
        require_none_of(request, "audio", "store")
        require_own_tools(request, ("function", "custom"))
        if request.get("n") not in (None, 1):
            raise Uncacheable
        messages = request["messages"]
        conversation = Conversation(
            messages, exact_only=messages[-1]["role"] not in ("user", "tool")
        )
        for message in messages:
            role, spots = message["role"], _texts(message)
            if role in ("system", "developer"):
                conversation.instructions += spots
            elif role in ("user", "assistant"):
                conversation.turns.append(Turn(role, message, spots, _is_only_text(message, spots)))
            else:
                conversation.turns.append(Turn("tool", message, spots))
                conversation.material += [spot.text for spot in spots]
        return conversation

    def reply_options(self, request: Json, target: str) -> ReplyOptions:
        options = super().reply_options(request, target)
        streaming = request.get("stream_options") or {}
        return options._replace(usage=not options.stream or bool(streaming.get("include_usage")))

    def asking_for_usage(self, body: bytes) -> bytes:
        options = decode_object(body).get("stream_options") or {}
        return with_field(body, "stream_options", options | {"include_usage": True})

    def refuses_usage(self, error: bytes) -> bool:
        return b"stream_options" in error or b"include_usage" in error

    def tailor(self, frames: bytes, options: ReplyOptions, following: bool) -> bytes:
        if not options.usage and (found := frames.find(b'"prompt_tokens"')) >= 0:
            cut = sse.last_end(frames[:found])
            kept = [frame for frame in sse.split(frames[cut:]) if not _holds_only_usage(frame)]
            frames = b"".join([frames[:cut], *kept])
        return super().tailor(frames, options, following)

    def assembler(self, framing: Framing) -> Assembler:
        return _Chunks(framing)

    def body(self, reply: Json, options: ReplyOptions) -> bytes:
        return super().body(reply, options) + b"data: %b\n\n" % _DONE * options.stream

    def events(self, reply: Json, options: ReplyOptions) -> Iterator[Json]:
        common = without(reply, "choices", "usage") | {"object": "chat.completion.chunk"}
        common |= {"usage": None} if options.usage else {}
        for choice in reply["choices"]:
            blank = {"index": choice.get("index", 0), "logprobs": None, "finish_reason": None}
            for part in _parts(choice):
                yield common | {"choices": [blank | part]}
        if options.usage and reply.get("usage"):
            yield common | {"choices": [], "usage": reply["usage"]}

    def output_format(self, request: Json) -> Json:
        given = request.get("response_format") or {}
        return {**given, **(given.get("json_schema") or {})}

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
        elif kind not in ("text", "refusal", "thinking") and not _is_inline_audio(part):
            raise Uncacheable
    return [Spot(part, "text") for part in content or () if part["type"] == "text"]


def _is_only_text(message: Json, spots: list[Spot]) -> bool:
    content = message.get("content")
    has_more = any(map(message.get, ("tool_calls", "function_call", "audio", "refusal")))
    return not has_more and (isinstance(content, str) or len(content or ()) == len(spots))


def _is_inline_audio(part: Json) -> bool:
    """Whether a part is audio in base64. Some servers take a URL in its place."""
    return part["type"] == "input_audio" and "://" not in part["input_audio"]["data"][:10]


def _holds_only_usage(frame: bytes) -> bool:
    try:
        chunk = decode_object(b"".join(sse.data_in(frame)))
    except MISSHAPEN:
        return False
    return bool(chunk.get("usage")) and not chunk.get("choices")


def _parts(choice: Json) -> Iterator[Json]:
    """A choice as a stream's deltas. Reasoning comes first, as clients expect."""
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
    terminators = (_DONE,)

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self._textual: Json | None = None  # the last chunk less its text, if that is all it adds
        self._reply: Json = {}
        self._choice: Json = {"index": 0, "finish_reason": None}
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: list[Json] = []
        self._open_calls: dict[object, Json] = {}  # the latest under each index
        self._details: dict[object, Json] = {}
        self._blocks: list[Json] = []  # of the content, once a delta has given a list

    def add(self, data: bytes) -> Json | None:
        if data == _DONE:
            self._add_blocks([])
            lists = {"tool_calls": self._calls, "reasoning_details": [*self._details.values()]}
            lists["content"] = self._blocks
            message = self._message | {name: items for name, items in lists.items() if items}
            choice = joined(self._choice | {"message": message})
            return self._reply | {"object": "chat.completion", "choices": [choice]}
        chunk = decode_object(data)
        if chunk.get("error"):
            raise ValueError("the stream failed")
        chunk.pop("obfuscation", None)
        if (text := _take_text(chunk)) is not None:
            append(self._message, "content", text)
        # Nearly every chunk is the one before with other text, and is done with here.
        if chunk != self._textual:
            self._textual = chunk if _adds_nothing_twice(chunk) else None
            for choice in chunk.get("choices") or ():
                self._add_choice(dict(choice))
            _overwrite(self._reply, without(chunk, "choices"))
        return None

    def _add_choice(self, choice: Json) -> None:
        if choice.get("index"):
            raise ValueError("more than one choice")
        delta = dict(choice.pop("delta", None) or {})
        for call in delta.pop("tool_calls", None) or ():
            self._add_call(call)
        for detail in delta.pop("reasoning_details", None) or ():
            self._add_detail(detail)
        if isinstance(delta.get("content"), list):
            self._add_blocks(delta.pop("content"))
        _merge(self._message, delta)
        _merge(self._choice, {"logprobs": choice.pop("logprobs", None)})
        _overwrite(self._choice, choice)

    def _add_blocks(self, blocks: list[Json]) -> None:
        """Mistral sends its reasoning as lists of blocks, and the text around them as strings."""
        if blocks or self._blocks:
            text, self._message["content"] = joined(self._message["content"]), None
            _extend(self._blocks, [{"type": "text", "text": text}] * bool(text) + blocks)

    def _add_call(self, part: Json) -> None:
        """Some servers give every call the index 0, or none, so a new id starts a new call."""
        index = part.pop("index", None)
        call = self._open_calls.get(index)
        if call is None or (part.get("id") and call.get("id") not in (None, "", part["id"])):
            call = self._open_calls[index] = {}
            self._calls.append(call)
        _merge(call, part)

    def _add_detail(self, part: Json) -> None:
        """OpenRouter signs a whole block of reasoning, and sends it in pieces with one index."""
        is_whole = part.get("index") is None or "data" in part  # encrypted blocks come in one
        place = len(self._details) if is_whole else (part["index"], part.get("type"))
        _merge(self._details.setdefault(place, {}), part)


def _extend(blocks: list[Json], pieces: list[Json]) -> None:
    """Adds pieces of content. One of text or of reasoning continues the block before it."""
    for piece in pieces:
        if (kind := piece["type"]) not in ("text", "thinking"):
            blocks.append(piece)
            continue
        if not blocks or blocks[-1]["type"] != kind:
            blocks.append({})
        if isinstance(piece.get(kind), list):
            _extend(blocks[-1].setdefault(kind, []), piece[kind])
            piece = without(piece, kind)
        _merge(blocks[-1], piece)


def _take_text(chunk: Json) -> str | None:
    """Remove the next piece of the answer's text from a chunk, if it has one."""
    if len(choices := chunk.get("choices") or []) != 1:
        return None
    delta = choices[0].get("delta")
    return delta.pop("content") if delta and isinstance(delta.get("content"), str) else None


def _adds_nothing_twice(chunk: Json) -> bool:
    return not any(
        choice.get("logprobs") or any(without(choice.get("delta") or {}, "role").values())
        for choice in chunk.get("choices") or ()
    )


def _overwrite(whole: Json, part: Json) -> None:
    """Merges a chunk's fields into the reply, where they are not empty.

    Azure opens with an empty id and model, and usage is null until the end.
    """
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
    """Whether a delta's value is to be appended to the earlier one.

    A function's name comes in pieces from some servers, and over and over from others.
    """
    return bool(so_far and value) and (
        isinstance(value, list) or (key == "name" and value != so_far)
    )
