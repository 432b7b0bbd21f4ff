"""The API's requests and replies, and their limits. The OpenAPI document is made from them."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from askonce.gateway.asgi import Refused, parse_request
from askonce.kinds import Cause, Tier

T = TypeVar("T")

LARGEST_LOOKUP = 4 * 2**20
LARGEST_SCOPE = 256 * 2**10
LARGEST_VALUE = 8 * 2**20
LARGEST_BODY = 16 * 2**20  # a value, and a ticket that holds its lookup


def _about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


_MissTicket = Annotated[str, _about("A miss's ticket. It works once.")]


class Message(Struct):
    role: Literal["user", "assistant", "system", "tool"]
    content: str


class Lookup(Struct, forbid_unknown_fields=True):
    question: Annotated[str, _about("What was asked, or a tool's name.", min_length=1)]
    kind: Literal["answer", "retrieval", "tool"] | None = "answer"
    scope: Annotated[Any, _about("All else that shapes the value, or a tool's arguments.")] = None
    pool: Annotated[Any, _about("Scopes with the same pool share evidence, never values.")] = None
    version: Annotated[str | int | None, _about("That of the knowledge base.")] = None
    history: Annotated[list[Message] | None, _about("The earlier messages, oldest first.")] = None
    passages: Annotated[list[str] | None, _about("The texts that were retrieved for it.")] = None
    wait: Annotated[bool, _about("Whether identical lookups share one computation.")] = True


class Found(Struct):
    hit: bool
    value: Annotated[Any, _about("Null on a miss.")]
    tier: Tier | None
    cause: Annotated[Cause | None, _about("Why it missed.")]
    reason: Annotated[str, _about("Why it hit or missed, for people.")]
    entry: Annotated[str | None, _about("The id of the entry that was served.")]
    ticket: Annotated[str, _about("A hit's is for feedback, and a miss's for store or abandon.")]


class Store(Struct, forbid_unknown_fields=True):
    ticket: _MissTicket
    value: Annotated[Any, _about("Any JSON.")]
    tags: Annotated[list[str] | None, _about("Names by which to invalidate it.")] = None
    ttl: Annotated[float, _about("Its lifetime in seconds.", gt=0)] | None = None


class Stored(Struct):
    stored: Annotated[bool, _about("False if a safety rule or an invalidation kept it out.")]
    entry: Annotated[str | None, _about("The new entry's id.")] = None


class Abandon(Struct, forbid_unknown_fields=True):
    ticket: _MissTicket


class Abandoned(Struct):
    hit: Annotated[bool, _about("Whether the cache has a value to fall back on.")]
    value: Any = None
    tier: Tier | None = None


class Feedback(Struct, forbid_unknown_fields=True):
    ticket: Annotated[str, _about("A hit's ticket, or its Askonce-Ticket header. It works once.")]
    wrong: bool


class Heeded(Struct):
    changed: Annotated[bool, _about("Whether the question will miss next time.")]


class Invalidate(Struct, forbid_unknown_fields=True):
    tag: Annotated[str | list[str], _about("One tag, or several.")]


class Done(Struct):
    pass


class Failure(Struct):
    error: str


def parsed(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(parse_request(body), kind)
    except msgspec.ValidationError as error:
        raise Refused(400, f"The input is not valid: {error}") from None


def require_within(name: str, value: object, largest: int) -> int:
    """Returns the value's size."""
    if (size := len(msgspec.json.encode(value))) > largest:
        raise Refused(413, f"The {name} is over {largest:,} bytes as JSON.")
    return size
