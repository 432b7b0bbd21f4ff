"""What the gateway needs to know of a protocol that answers questions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import msgspec

from askonce.engine import Usage
from askonce.gateway import sse
from askonce.gateway.documents import Json, decode_object, encode
from askonce.gateway.framing import NAMED_EVENTS, Framing
from askonce.gateway.protocols.endpoint import Endpoint
from askonce.prompts.conversation import Conversation
from askonce.replies import SEARCHING_MODEL, AnswerForm, asks_for_search, for_another_prompt

# What reading a document of an unexpected shape raises.
MISSHAPEN = (
    msgspec.DecodeError, AttributeError, LookupError, RecursionError, TypeError, ValueError,
)  # fmt: skip

# A reply may repeat these from its request.
_ECHOED = ("user", "safety_identifier", "metadata", "prompt_cache_key", "prompt_cache_options")
# These make a reply say something about its own prompt.
ASKING_ABOUT_THE_PROMPT = ("moderation", "return_token_ids", "prompt_logprobs", "echo")
# These hold the user's own text and names, in which "search" means nothing to the provider.
_USERS_OWN = (
    "prediction", "metadata", "tools", "functions", "tool_choice", "response_format", "text",
    "output_config", "output_format", "format",
)  # fmt: skip
_CACHE_HINTS = ("cache_control", "prompt_cache_breakpoint")
_MOST_UNREAD = 32 * 2**10  # bytes; reading more at once would hold up other requests


class Uncacheable(Exception):
    """The request must pass through, mostly because it hides what its answer depends on."""


class ReplyOptions(NamedTuple):
    """What shapes a reply without changing its answer."""

    stream: bool
    usage: bool
    echo: Json  # the caller's own values for fields that a reply repeats from its request
    kept: bool = False  # the caller may refer to the reply by its id later
    framing: Framing = NAMED_EVENTS  # of the stream, if it is one


class Assembler(ABC):
    """Builds the plain reply from a stream.

    Frames are read in batches, which is several times as quick as reading each when it arrives.
    """

    terminators: ClassVar[tuple[bytes, ...]] = ()  # one of these is in the frame that ends a reply

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._unread = bytearray()

    def feed(self, frames: bytes, last: bool = False) -> Json | None:
        """The reply, at the stream's terminator. An error event raises `ValueError`."""
        self._unread += frames
        is_due = len(self._unread) > _MOST_UNREAD and not self._framing.is_one_document
        if last or is_due or any(map(frames.__contains__, self.terminators)):
            frames, self._unread = bytes(self._unread), bytearray()
            return next(filter(None, map(self.add, self._framing.data_in(frames))), None)
        return None

    @abstractmethod
    def add(self, data: bytes) -> Json | None:
        """Read one event, and return the reply if it is the last."""


class Protocol(Endpoint, ABC):
    """One API for answers: how to read its requests, and build and stream its replies.

    A new one sets the attributes, implements the abstract methods, and joins `table.ENDPOINTS`.
    """

    ignored: ClassVar[frozenset[str]]  # the request's fields that stay out of the scope
    # Those of them that can say who asks, which count unless the upstream is impersonal.
    personal: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[frozenset[str]] = frozenset()  # fields for which empty means missing
    conversation_field: ClassVar[str] = "messages"
    instructions_field: ClassVar[str] = ""  # empty if the instructions are among the messages
    reply_field: ClassVar[str]  # which its replies have, and those of earlier protocols lack
    model_field: ClassVar[str] = "model"  # of a reply
    framing: ClassVar[Framing] = NAMED_EVENTS
    has_own_ids: ClassVar[bool] = False  # a reply's id opens its caller's conversation
    usage_field: ClassVar[str] = "usage"  # of a reply; empty if the counts are at its top
    # The counts that add up to the input, and to the output.
    usage_fields: ClassVar[tuple[tuple[str, ...], ...]] = (("input_tokens",), ("output_tokens",))

    @abstractmethod
    def read(self, request: Json) -> Conversation:
        """The request's conversation, or `Uncacheable`. Prompt-caching hints are dropped."""

    @abstractmethod
    def assembler(self, framing: Framing) -> Assembler: ...

    @abstractmethod
    def events(self, reply: Json, options: ReplyOptions) -> Iterator[Json]:
        """The stream that would have built this reply."""

    @abstractmethod
    def output_format(self, request: Json) -> Json:
        """The `type` and `schema` that the request gives its answer, if any."""

    @abstractmethod
    def reply_saying(self, text: str, model: str) -> Json:
        """A reply with this text, for an answer that is loaded or corrected."""

    def asking(self, request: Json, question: str) -> Json:
        """The request with a question added as its last turn."""
        turns = request.get(self.conversation_field, [])
        return request | {self.conversation_field: [*turns, {"role": "user", "content": question}]}

    def instructed(self, request: Json, system: str) -> Json:
        """The request with this system prompt, as a client would send it."""
        if self.instructions_field:
            return request | {self.instructions_field: system}
        turns = [{"role": "system", "content": system}, *request[self.conversation_field]]
        return request | {self.conversation_field: turns}

    def as_clients_send(self, request: Json, *, exactly: bool) -> Json:
        """A request for `warm`, completed. If it must fit `exactly`, nothing may be missing."""
        return request

    def temperature(self, request: Json) -> Any:
        return request.get("temperature")

    def form(self, request: Json) -> AnswerForm:
        tools = [tool.get("function") or tool for tool in request.get("tools") or ()]
        tools += request.get("functions") or ()
        output = self.output_format(request)
        return AnswerForm(
            json=str(output.get("type")).startswith("json"),
            schema=output.get("schema"),
            tools={t.get("name"): t.get("parameters") or t.get("input_schema") for t in tools},
            forced=_is_forced(request.get("tool_choice") or request.get("function_call"), tools),
        )

    def keyed(self, request: Json) -> Json:
        """The request's fields that are part of the scope."""
        return {
            name: value
            for name, value in request.items()
            if name not in self.ignored and (value or name not in self.optional)
        }

    def reply_options(self, request: Json, target: str) -> ReplyOptions:
        """`target` is the path and query."""
        echo = {name: request[name] for name in _ECHOED if name in request}
        return ReplyOptions(request.get("stream") is True, True, echo, framing=self.framing)

    def asking_for_usage(self, body: bytes) -> bytes:
        """The body of a streamed request, changed so that its stream reports the usage."""
        return body

    def refuses_usage(self, error: bytes) -> bool:
        """Whether an upstream's error is about the change that `asking_for_usage` made."""
        return False

    def usage(self, reply: Json, model: str) -> Usage:
        counts = reply.get(self.usage_field) or {} if self.usage_field else reply
        sums = (sum(int(counts.get(name) or 0) for name in names) for names in self.usage_fields)
        return Usage(model, *sums)

    def stored(self, reply: Json, private: Iterable[str] = ()) -> bytes:
        """An entry's value is the plain reply, without what it repeats of its first caller."""
        return encode(echoing(reply, dict.fromkeys(private)))

    def served(self, value: bytes, options: ReplyOptions, borrowed: bool) -> Json:
        """A stored reply as a hit gives it. A `borrowed` one was written for another prompt."""
        reply = _free_of_charge(echoing(decode_object(value), options.echo))
        return for_another_prompt(reply) if borrowed else reply

    def render(self, value: bytes, options: ReplyOptions, borrowed: bool = False) -> bytes:
        if options.stream or borrowed or b"cost" in value or may_echo(value, options.echo):
            return self.body(self.served(value, options, borrowed), options)
        return value

    def body(self, reply: Json, options: ReplyOptions) -> bytes:
        if not options.stream:
            return encode(reply)
        return options.framing.frames_of(self.events(reply, options))

    def tailor(self, frames: bytes, options: ReplyOptions, following: bool) -> bytes:
        """Frames of a live stream, as this caller should see them."""
        if not following:
            return frames
        return b"".join(self._for_follower(frame, options) for frame in sse.split(frames))

    def _for_follower(self, frame: bytes, options: ReplyOptions) -> bytes:
        if not (b"cost" in frame or may_echo(frame, [*_ECHOED, *options.echo])):
            return frame
        try:
            event = decode_object(b"".join(sse.data_in(frame)))
            if isinstance(event.get("response"), dict):
                event["response"] = _free_of_charge(echoing(event["response"], options.echo))
            event = _free_of_charge(echoing(event, options.echo))
            return self.framing.frames_of([event])
        except MISSHAPEN:
            return frame


def _free_of_charge(reply: Json) -> Json:
    """The reply with zero for each cost in `usage`, since cost trackers add them up."""
    usage = reply.get("usage")
    if not isinstance(usage, dict):
        return reply
    return reply | {
        "usage": usage | {name: zeroed(usage[name]) for name in usage if "cost" in name}
    }


def zeroed(cost: object) -> object:
    if isinstance(cost, dict):
        return {name: zeroed(part) for name, part in cost.items()}
    return type(cost)() if type(cost) in (int, float) else cost


def _is_forced(choice: object, tools: list[Json]) -> bool:
    """Whether the request leaves the model no choice of which tool to call."""
    if isinstance(choice, dict):
        if "name" in (choice.get("function") or choice):
            return True
        choice = choice.get("type")
    return choice in ("required", "any") and len(tools) == 1


def may_echo(data: bytes, names: Iterable[str]) -> bool:
    return any(b'"%b"' % name.encode() in data for name in names)


def echoing(reply: Json, echo: Json) -> Json:
    repeated = (name for name in (*_ECHOED, *echo) if name in reply)
    return reply | {name: echo.get(name, {} if name == "metadata" else None) for name in repeated}


def drop_hints(block: Json) -> Json:
    for hint in _CACHE_HINTS:
        block.pop(hint, None)
    return block


def require_inline(url: str) -> None:
    if not url.startswith("data:"):
        raise Uncacheable


def require_own_tools(request: Json, kinds: tuple[str | None, ...]) -> None:
    """Refuses to cache a request with a provider's own tools, whose results change."""
    for tool in request.get("tools") or ():
        if drop_hints(tool).get("type") not in kinds:
            raise Uncacheable


def require_no_search(request: Json, protocol: Protocol) -> None:
    """Refuses to cache a request for a web search, in any of the providers' spellings."""
    models = f"{request.get('model')} {request.get('models')}"
    own = (protocol.conversation_field, protocol.instructions_field, *_USERS_OWN)
    if SEARCHING_MODEL.search(models) or asks_for_search(repr(without(request, *own))):
        raise Uncacheable


def require_none_of(request: Json, *names: str) -> None:
    if any(request.get(name) not in (None, False, []) for name in names):
        raise Uncacheable


class Pieces(list[str]):
    """Text that is still arriving. Joining it once keeps a long stream linear."""


def append(holder: Json, key: str, piece: str) -> None:
    if not isinstance(holder.get(key), Pieces):
        holder[key] = Pieces([holder.get(key) or ""])
    holder[key].append(piece)


def joined(value: Any) -> Any:
    if isinstance(value, Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: joined(item) for key, item in value.items()}
    return [joined(item) for item in value] if isinstance(value, list) else value


def without(document: Json, *names: str) -> Json:
    return {name: value for name, value in document.items() if name not in names}
