"""Ollama's own API: chat, generation and embeddings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from askonce.gateway.asgi import Headers
from askonce.gateway.documents import Json, decode_object, encode
from askonce.gateway.framing import LINES, Framing
from askonce.gateway.protocols import vectors
from askonce.gateway.protocols.base import (
    Assembler,
    Protocol,
    ReplyOptions,
    Uncacheable,
    append,
    joined,
    require_none_of,
    require_own_tools,
    without,
)
from askonce.gateway.protocols.batch import MOST_INPUTS, BatchProtocol, Inputs, Outputs
from askonce.gateway.protocols.endpoint import Provider, required, root_of
from askonce.prompts.conversation import Conversation, Spot, Turn

_UNCACHED_PATH = re.compile(r"/api/(?:tags|show|ps|version|pull|push|create|copy|delete|blobs/.*)")
# The fields of a reply that a stream sends in pieces.
_TEXTS, _LISTS = ("content", "response", "thinking"), ("tool_calls", "logprobs")


class Ollama(Provider):
    """Its paths begin at the server's root, beside the /v1 of its copy of OpenAI's API."""

    def claims(self, path: str, headers: Headers) -> bool:
        return _UNCACHED_PATH.fullmatch(path) is not None

    def url(self, upstream: str | None, target: str) -> str:
        return root_of(required(upstream)) + target

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def key_variable(self, path: str) -> str:
        return "OLLAMA_API_KEY"


OLLAMA = Ollama()


class Chat(Protocol):
    """The protocol of `/api/chat`."""

    name = "api/chat"
    path = re.compile("/api/chat")
    provider = OLLAMA
    ignored = frozenset({"stream", "keep_alive"})
    optional = frozenset({"options", "format", "tools", "system", "suffix", "template", "images"})
    reply_field = "message"
    usage_field = ""
    usage_fields = (("prompt_eval_count",), ("eval_count",))
    framing = LINES

    def read(self, request: Json) -> Conversation:
        require_own_tools(request, (None, "function"))
        messages = request["messages"]
        conversation = Conversation(
            messages, exact_only=messages[-1]["role"] not in ("user", "tool")
        )
        for message in messages:
            role = message["role"]
            spots = [Spot(message, "content")] if message.get("content") else []
            if role == "system":
                conversation.instructions += spots
            elif role in ("user", "assistant"):
                only_text = not (message.get("images") or message.get("tool_calls"))
                conversation.turns.append(Turn(role, message, spots, only_text))
            else:
                conversation.turns.append(Turn("tool", message, spots))
                conversation.material += [spot.text for spot in spots]
        return conversation

    def temperature(self, request: Json) -> Any:
        return (request.get("options") or {}).get("temperature")

    def output_format(self, request: Json) -> Json:
        given = request.get("format")
        return {"type": "json", "schema": None if given == "json" else given} if given else {}

    def reply_options(self, request: Json, target: str) -> ReplyOptions:
        return ReplyOptions(request.get("stream") is not False, True, {}, framing=LINES)

    def assembler(self, framing: Framing) -> Assembler:
        return _LineAssembler(framing)

    def events(self, reply: Json, options: ReplyOptions) -> Iterator[Json]:
        """Many clients take no text from the last line."""
        first = ("model", "created_at", self.reply_field, "thinking", "logprobs")
        yield {name: reply[name] for name in first if name in reply} | {"done": False}
        yield without(reply, "thinking", "logprobs") | self._saying("")

    def reply_saying(self, text: str, model: str) -> Json:
        ending = {"done": True, "done_reason": "stop", "prompt_eval_count": 0, "eval_count": 0}
        now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        return {"model": model, "created_at": now} | self._saying(text) | ending

    def _saying(self, text: str) -> Json:
        return {"message": {"role": "assistant", "content": text}}


class Generate(Chat):
    """The protocol of `/api/generate`. A reply's `context` is the tokens of its whole prompt."""

    name = "api/generate"
    path = re.compile("/api/generate")
    conversation_field = "prompt"
    instructions_field = "system"
    reply_field = "response"

    def read(self, request: Json) -> Conversation:
        require_none_of(request, "context", "width", "height", "steps")
        if not request["prompt"]:  # it loads or unloads the model
            raise Uncacheable
        turn = Turn("user", request, [Spot(request, "prompt")], not request.get("images"))
        # With these, the prompt is a text to continue, and no question.
        is_verbatim = any(map(request.get, ("raw", "suffix", "template")))
        conversation = Conversation(turns=[turn], exact_only=is_verbatim)
        conversation.instructions += [Spot(request, "system")] if request.get("system") else []
        conversation.material += [Spot(request, "suffix").text] if request.get("suffix") else []
        return conversation

    def asking(self, request: Json, question: str) -> Json:
        return request | {"prompt": question}

    def stored(self, reply: Json, private: Iterable[str] = ()) -> bytes:
        return encode(without(reply, "context") if private else reply)

    def served(self, value: bytes, options: ReplyOptions, borrowed: bool) -> Json:
        reply = super().served(value, options, borrowed)
        return without(reply, "context") if borrowed else reply

    def _saying(self, text: str) -> Json:
        return {"response": text}


class _LineAssembler(Assembler):
    terminators = (b'"done_reason"',)

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self._reply: Json = {}

    def add(self, data: bytes) -> Json | None:
        line = decode_object(data)
        if "error" in line:
            raise ValueError("the stream failed")
        _extend(self._reply, line)
        return dict(joined(self._reply)) if line.get("done") else None


def _extend(whole: Json, part: Json) -> None:
    for name, value in part.items():
        if name == "message":
            _extend(whole.setdefault(name, {}), value)
        elif name in _TEXTS:
            append(whole, name, value or "")
        elif name in _LISTS:
            whole.setdefault(name, []).extend(value or ())
        else:
            whole[name] = value


class _Embeddings(msgspec.Struct):
    embeddings: list[msgspec.Raw]
    model: str = ""
    prompt_eval_count: int = 0


class Embed(BatchProtocol):
    """The protocol of `/api/embed`."""

    name = "api/embed"
    path = re.compile("/api/embed")
    provider = OLLAMA
    tokens_field = "prompt_eval_count"

    def read(self, request: Json) -> Inputs:
        texts = given if isinstance(given := request[self.items_field], list) else [given]
        if not (0 < len(texts) <= MOST_INPUTS and all(isinstance(t, str) and t for t in texts)):
            raise Uncacheable
        keyed = without(request, self.items_field, "keep_alive")
        return Inputs(texts, texts, keyed, vectors.is_query(texts))

    def outputs(self, body: bytes) -> Outputs:
        reply = msgspec.json.decode(body, type=_Embeddings)
        values = [vectors.packed(item, reply.model) for item in reply.embeddings]
        return Outputs(values, {self.tokens_field: reply.prompt_eval_count})

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        items, model = [*map(vectors.spelt_out, values)], vectors.model_of(values[0])
        return encode({"model": model, "embeddings": items, self.tokens_field: 0} | usage)


class _Embedding(msgspec.Struct):
    embedding: msgspec.Raw


class EmbedOne(Embed):
    """The protocol of `/api/embeddings`, which older clients use for one text."""

    name = "api/embeddings"
    path = re.compile("/api/embeddings")
    items_field = "prompt"

    def outputs(self, body: bytes) -> Outputs:
        return Outputs([vectors.packed(msgspec.json.decode(body, type=_Embedding).embedding)], {})

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        return encode({"embedding": vectors.spelt_out(values[0])})


ENDPOINTS = (Chat(), Generate(), Embed(), EmbedOne())
