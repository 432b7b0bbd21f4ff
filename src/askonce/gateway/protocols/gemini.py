"""Google's Gemini API, on its own servers and on Vertex AI: answers and embeddings.

The path gives the model, and says whether to stream. The API takes each field's name in camel case
or with underscores, and a single object in place of a list.
"""

import re
import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar

import msgspec

from askonce.gateway.asgi import Headers
from askonce.gateway.documents import Json, decode_object, encode, encode_sorted
from askonce.gateway.framing import ARRAY, EVENTS, Framing
from askonce.gateway.protocols import vectors
from askonce.gateway.protocols.base import (
    Assembler,
    Protocol,
    ReplyOptions,
    Uncacheable,
    append,
    joined,
    without,
)
from askonce.gateway.protocols.batch import MOST_INPUTS, BatchProtocol, Inputs, Outputs
from askonce.gateway.protocols.endpoint import Provider, root_of
from askonce.prompts.conversation import Conversation, Spot, Turn
from askonce.replies import AnswerForm

_VERSION = r"/v1(?:(?:alpha|beta)\d?)?"
_MODELS = (
    rf"{_VERSION}(?:/models|/tunedModels"
    r"|(?:/projects/[^/]+/locations/[^/]+)?/publishers/google/models)"
)
_OWN_PATH = re.compile(rf"(?:/upload)?(?:/v1(?:alpha|beta)\d?/|/v1/projects/|{_MODELS}/[^/]+:)")
_VERTEX = re.compile(rf"{_VERSION}/(?:projects/[^/]+/locations/([a-z0-9-]+)|publishers)/")
_MODEL = re.compile(r"/(?:models|tunedModels)/([^/:]+):")
_AS_EVENTS = re.compile(r"[?&]alt=sse(?:&|$)")
_STREAM = ":streamGenerateContent"
_STATUSES = {
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_ABOUT_A_PART = ("thought", "thoughtSignature", "partMetadata", "mediaResolution", "videoMetadata")
_SELF_CONTAINED = ("text", "inlineData", "functionCall", "functionResponse", *_ABOUT_A_PART)


class Google(Provider):
    """Its paths hold the version, so a base URL needs none."""

    impersonal_hosts = r"(?:generativelanguage|(?:[\w-]+-)?aiplatform[\w.]*)\.googleapis\.com"
    key_headers = (b"x-goog-api-key",)
    key_parameters = ("key", "access_token")
    incidental_headers = (b"x-goog-api-client", b"x-server-timeout")

    def claims(self, path: str, headers: Headers) -> bool:
        return _OWN_PATH.match(path) is not None

    def url(self, upstream: str | None, target: str) -> str:
        if upstream:
            return root_of(upstream.removesuffix("/openai")) + target
        if (vertex := _VERTEX.match(target)) is None:
            host = "generativelanguage"
        elif vertex[1] in ("us", "eu"):
            host = f"aiplatform.{vertex[1]}.rep"
        else:
            host = "aiplatform" if vertex[1] in (None, "global") else f"{vertex[1]}-aiplatform"
        return f"https://{host}.googleapis.com{target}"

    def model(self, request: Json, path: str) -> object:
        return (found := _MODEL.search(path)) and found[1]

    def error(self, status: int, message: str) -> Json:
        name = _STATUSES.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}

    def refuses_key(self, status: int, body: bytes) -> bool:
        return status in (400, 403) and (b'"API_KEY_INVALID"' in body or b"as leaked" in body)

    def key_variable(self, path: str) -> str:
        return "GEMINI_API_KEY"

    def client_headers(self, path: str, key: str | None, given: dict[str, str]) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}


GOOGLE = Google()


class Generate(Protocol):
    """The protocol of `:generateContent` and `:streamGenerateContent`."""

    name = "generateContent"
    path = re.compile(rf"{_MODELS}/[^/:]+:(?:g|streamG)enerateContent")
    provider = GOOGLE
    ignored = frozenset({"labels", "serviceTier", "service_tier", "cacheControl", "cache_control"})
    personal = ("labels",)
    optional = frozenset({"generationConfig", "safetySettings", "tools"})
    conversation_field = "contents"
    instructions_field = "systemInstruction"
    reply_field = "candidates"
    model_field = "modelVersion"
    usage_field = "usageMetadata"
    usage_fields = (("promptTokenCount",), ("candidatesTokenCount", "thoughtsTokenCount"))
    framing = EVENTS

    def keyed_url(self, url: str) -> str:
        path, _, query = url.partition("?")
        kept = "&".join(part for part in query.split("&") if part != "alt=sse")
        return f"{path.replace(_STREAM, ':generateContent')}?{kept}"

    def read(self, request: Json) -> Conversation:
        is_stateful = _get(request, "cachedContent", "continuationToken", "store")
        kinds = {_camel(kind) for tool in _listed(request, "tools") for kind in tool}
        if is_stateful or kinds - {"functionDeclarations"}:
            raise Uncacheable
        if _get(_settings(request), "candidateCount") not in (None, 1):
            raise Uncacheable
        conversation = Conversation(contents := _listed(request, "contents"))
        if system := request.pop("system_instruction", None) or request.get("systemInstruction"):
            request["systemInstruction"] = system = without(system, "role")  # which means nothing
            conversation.instructions += _texts(system, [])
        for content in contents:
            spots = _texts(content, conversation.material)
            is_user = content.setdefault("role", "user") == "user"
            kinds = {_camel(name) for part in content["parts"] for name in part}
            only_text = kinds <= {"text", *_ABOUT_A_PART}
            if content["role"] == "model":
                conversation.turns.append(Turn("assistant", content, spots, only_text))
            else:
                turn = Turn("user" if is_user and spots else "tool", content, spots, only_text)
                conversation.turns.append(turn)
            # The last content decides.
            asks = is_user and bool(spots) and "functionResponse" not in kinds
            conversation.exact_only = not (asks or kinds == {"functionResponse"})
        request["contents"] = contents
        return conversation

    def temperature(self, request: Json) -> Any:
        return _settings(request).get("temperature")

    def output_format(self, request: Json) -> Json:
        settings = _settings(request)
        is_json = _get(settings, "responseMimeType") == "application/json"
        schema = _get(settings, "responseJsonSchema", "responseSchema")
        return {"type": "json", "schema": schema} if is_json else {}

    def form(self, request: Json) -> AnswerForm:
        tools = {
            tool["name"]: _get(tool, "parametersJsonSchema", "parameters")
            for group in _listed(request, "tools")
            for tool in _listed(group, "functionDeclarations")
        }
        calling = _get(_get(request, "toolConfig") or {}, "functionCallingConfig") or {}
        allowed = _get(calling, "allowedFunctionNames") or tools
        forced = str(calling.get("mode")).upper() == "ANY" and len(allowed) == 1
        output = self.output_format(request)
        return AnswerForm(bool(output), output.get("schema"), tools, forced)

    def reply_options(self, request: Json, target: str) -> ReplyOptions:
        stream = target.partition("?")[0].endswith(_STREAM)
        framing = ARRAY if stream and not _AS_EVENTS.search(target) else EVENTS
        return ReplyOptions(stream, True, {}, framing=framing)

    def assembler(self, framing: Framing) -> Assembler:
        return _ReplyAssembler(framing)

    def events(self, reply: Json, options: ReplyOptions) -> Iterator[Json]:
        yield reply

    def asking(self, request: Json, question: str) -> Json:
        asked = {"role": "user", "parts": [{"text": question}]}
        return request | {"contents": [*request.get("contents", ()), asked]}

    def instructed(self, request: Json, system: str) -> Json:
        return request | {"systemInstruction": {"parts": [{"text": system}]}}

    def as_clients_send(self, request: Json, *, exactly: bool) -> Json:
        return without(request, "model")

    def reply_saying(self, text: str, model: str) -> Json:
        content = {"role": "model", "parts": [{"text": text}]}
        counts = ("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        return {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": dict.fromkeys(counts, 0),
            "modelVersion": model,
            "responseId": uuid.uuid4().hex,
        }


@cache
def _underscored(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest)) if rest else name


def _get(holder: Json, *names: str) -> Any:
    """The first of these fields that is set, in either spelling."""
    for name in names:
        if value := holder.get(name) or holder.get(_underscored(name)):
            return value
    return None


def _listed(holder: Json, name: str) -> list[Json]:
    given = _get(holder, name) or []
    return given if isinstance(given, list) else [given]


def _settings(request: Json) -> Json:
    return _get(request, "generationConfig") or {}


def _texts(content: Json, material: list[str]) -> list[Spot]:
    """The parts that are text and no reasoning. Tool results are added to `material`."""
    content["parts"] = parts = _listed(content, "parts")
    for part in parts:
        if not all(_camel(name) in _SELF_CONTAINED for name in part):
            raise Uncacheable
        if result := _get(part, "functionResponse"):
            _texts(dict(result), material)  # it may have parts too, such as a file
            material.append(encode(result.get("response")).decode())
    return [Spot(part, "text") for part in parts if "text" in part and not part.get("thought")]


class _ReplyAssembler(Assembler):
    """Waits for the end of the stream, since some models give a finish reason in each event."""

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self._reply: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def feed(self, frames: bytes, last: bool = False) -> Json | None:
        # An error may follow the events as bare JSON, which the framing would pass over.
        if self._framing is EVENTS and (frames.startswith(b"{") or b"\n{" in frames):
            raise ValueError("the stream failed")
        super().feed(frames, last)
        if not (last and self._candidate.get("finishReason")):
            return None
        content = {"role": "model", "parts": joined(self._parts)}
        return self._reply | {"candidates": [self._candidate | {"content": content}]}

    def add(self, data: bytes) -> None:
        event = decode_object(data)
        if "error" in event:
            raise ValueError("the stream failed")
        for candidate in event.pop("candidates", ()):
            if candidate.get("index"):
                raise ValueError("more than one candidate")
            for part in candidate.pop("content", {}).get("parts", ()):
                self._add_part(part)
            for name in ("citationMetadata", "logprobsResult"):  # each event has its own share
                for key, items in self._candidate.get(name, {}).items():
                    if isinstance(items, list) and name in candidate:
                        items += candidate[name].get(key, ())
                        candidate[name][key] = items
            self._candidate |= candidate
        self._reply |= event

    def _add_part(self, part: Json) -> None:
        """A part with a signature must come back as it is, so it joins no other."""
        call, last = part.get("functionCall", {}), self._parts[-1] if self._parts else {}
        if "partialArgs" in call or "willContinue" in call:
            raise ValueError("a call comes in pieces")
        is_plain = "text" in part and part.keys() <= {"text", "thought"}
        if is_plain and last.keys() == part.keys() and last.get("thought") == part.get("thought"):
            append(last, "text", part["text"])
        elif part.get("text") or not is_plain:
            self._parts.append(part)


class _Embedding(msgspec.Struct, forbid_unknown_fields=True):
    """Further fields would be lost in an entry."""

    values: msgspec.Raw


class _Embeddings(msgspec.Struct, rename="camel"):
    embeddings: list[_Embedding] = []
    embedding: _Embedding | None = None
    usage_metadata: Json = {}
    truncated: bool = False


class BatchEmbed(BatchProtocol):
    """The protocol of `:batchEmbedContents`. All items must have the same settings."""

    name = "batchEmbedContents"
    path = re.compile(rf"{_MODELS}/[^/:]+:batchEmbedContents")
    provider = GOOGLE
    items_field = "requests"
    tokens_field = "promptTokenCount"

    def read(self, request: Json) -> Inputs:
        items = request[self.items_field]
        settings = [without(item, "content") for item in items]
        if len(items) > MOST_INPUTS or len(set(map(encode_sorted, settings))) != 1:
            raise Uncacheable
        texts = [self.text_of(item["content"]) for item in items]
        if not all(isinstance(text, str) and text for text in texts):
            raise Uncacheable
        config = _get(settings[0], "embedContentConfig") or settings[0]
        is_query = vectors.is_query(texts, [_get(config, "taskType")]) and "title" not in config
        keyed = {"item": settings[0], "fields": without(request, self.items_field)}
        return Inputs(items, texts, keyed, is_query)

    def text_of(self, content: Any) -> Any:
        [part] = _listed(content, "parts")
        return part["text"] if len(part) == 1 else None

    def outputs(self, body: bytes) -> Outputs:
        reply = msgspec.json.decode(body, type=_Embeddings)
        if reply.truncated:
            raise ValueError("a hit would not say that its text was cut")
        items = [reply.embedding] if reply.embedding else reply.embeddings
        return Outputs([vectors.packed(item.values) for item in items], reply.usage_metadata)

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        items = [{"values": vectors.spelt_out(value)} for value in values]
        return encode({"embeddings": items} | ({"usageMetadata": usage} if usage else {}))


class Embed(BatchEmbed):
    """The protocol of `:embedContent`, whose request is one item."""

    name = "embedContent"
    path = re.compile(rf"{_MODELS}/[^/:]+:embedContent")

    def read(self, request: Json) -> Inputs:
        return super().read({"requests": [request]})

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        return encode({"embedding": {"values": vectors.spelt_out(values[0])}})


class _Predictions(msgspec.Struct):
    predictions: list[msgspec.Raw]


class Predict(BatchEmbed):
    """Vertex AI's `:predict`, for text embedders. A value is one prediction, with its counts."""

    name = "predict"
    path = re.compile(rf"{_MODELS}/[^/:]*embedding[^/:]*:predict")
    items_field: ClassVar[str] = "instances"

    def read(self, request: Json) -> Inputs:
        return super().read(request)._replace(is_query=False)

    def text_of(self, content: Any) -> Any:
        return content

    def outputs(self, body: bytes) -> Outputs:
        items = msgspec.json.decode(body, type=_Predictions).predictions
        return Outputs([msgspec.json.format(item, indent=-1) for item in items], {})

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        return b'{"predictions":[%b]}' % b",".join(values)


ENDPOINTS = (Generate(), BatchEmbed(), Embed(), Predict())
