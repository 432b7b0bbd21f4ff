"""A request to the cache, whichever way it came in, and what its answer inherits."""

import hashlib
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from askonce import values
from askonce.errors import UnsupportedValueError
from askonce.kinds import Kind

if TYPE_CHECKING:
    from askonce.encoders.base import Vector
    from askonce.match.context.items import Context
    from askonce.match.decision import Comparable
    from askonce.runtime.inline import InlineRunner

# A scope in a form that is quick to hash. It stays in this process's memory.
Token: TypeAlias = str | bytes | None
# The question, the scope's token and the version.
Address: TypeAlias = tuple[str, Token, str]

ANY_VERSION = "\0any"  # under which an FAQ is loaded that serves all versions
_LONGEST_TOKEN = 200


def token(scope: object) -> Token:
    """Turn a scope of any shape into its short, hashable form."""
    if scope is None or (type(scope) is str and len(scope) <= _LONGEST_TOKEN):
        return scope
    try:
        packed = values.encode(scope, canonical=True)
    except UnsupportedValueError as error:
        raise UnsupportedValueError(f"this scope can't be keyed: {error}") from None
    # The marker is a byte that never starts MessagePack.
    return packed if len(packed) <= _LONGEST_TOKEN else b"\xc1" + hashlib.sha256(packed).digest()


@dataclass(slots=True)
class Request:
    """A question, its scope and its options. `BaseCache.request` makes and checks one."""

    question: str
    scope: Token = None
    version: str = ""
    pool: Token = None  # which scopes share evidence; None keeps it to this scope
    kind: Kind = Kind.ANSWER
    ttl: float | None = None
    tags: tuple[str, ...] = ()
    exact_only: bool = False
    fresh: bool = False  # skip the lookup and replace the entry
    must_miss: bool = False  # take no entry, not even a curated one, and replace nothing else
    store: bool = True
    teach: bool = True
    shadow: bool = False  # go to the origin even on a hit, and only count the hit
    max_age: float | None = None
    stale_if_error: float | None = None  # in place of the setting
    # The caller's own scope, if `scope` holds a history or passages too. Invalidations name it.
    given_scope: tuple[Token] | None = None
    anonymous: bool = False  # nothing in it says who asks, though the origin may know
    faq_row: bytes = b""  # makes a `put` curated; the wordings of one answer have the same id
    source: str = ""  # the name of the FAQ that a curated `put` comes from
    faq_scope: Token = None  # a wider scope, whose curated answers serve this request too
    # The next four must be part of the scope too. They are here only for the safety rules.
    instructions: object = None  # a system prompt, or any value that may hold one
    history: tuple[str, ...] = ()  # the user's earlier turns
    material: tuple[str, ...] = ()  # documents or tool results sent along with the question
    schema: object = None  # for a forced tool call or JSON: any value that holds its schema
    comparable: Callable[[Any], "Comparable"] = values.as_text  # what of a value the judge compares
    # For a query's embedding, which may be a blend: puts another vector into a cached value.
    with_vector: Callable[[Any, "Vector"], object] | None = None
    context: "Context | None" = None
    inline: "InlineRunner | None" = None  # lets a local search run on the caller's event loop

    @property
    def address(self) -> Address:
        return self.question, self.scope, self.version

    def may_take(self, grounds: bytes) -> bool:
        """Whether an entry that was found for this address suits the request's ignored text."""
        return not self.must_miss and (
            not self.context or self.context.has_ignored_text_of(grounds)
        )


class Usage(NamedTuple):
    """The tokens that an origin call took, and that each later hit saves."""

    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class Lineage:
    """What a computation inherits from the cached results that it uses.

    An answer built on a cached retrieval takes on its tags and its expiry, and may not be stored
    if the retrieval could not.
    """

    def __init__(self, members: Collection["Lineage"] = ()) -> None:
        self.parent = current_lineage.get()
        self.members = members  # of a batch that is computed in one call
        self.tags: set[str] = set()
        self.expires = math.inf
        self.storable = True
        # What computes the result, and the values in its key besides the question: see `nesting`.
        self.function: object = None
        self.keyed_by: object = ()

    def inherit(self, tags: Iterable[str], expires: float, storable: bool = True) -> None:
        self.tags.update(tags)
        if expires < self.expires:
            self.expires = expires
        if not storable:
            self.storable = False

    @contextmanager
    def collecting(self, function: object, keyed_by: object) -> Iterator[None]:
        """Inherit from every cached result used inside this block, in this thread or task."""
        self.function, self.keyed_by = function, keyed_by
        previous = current_lineage.set(self)
        try:
            yield
        finally:
            current_lineage.reset(previous)

    def is_running_here(self) -> bool:
        """Whether the calling code is a part of this computation."""
        ancestor = current_lineage.get()
        while ancestor is not None and ancestor is not self and self not in ancestor.members:
            ancestor = ancestor.parent
        return ancestor is not None


current_lineage: ContextVar[Lineage | None] = ContextVar("askonce_lineage", default=None)


def pass_on(tags: Iterable[str] = (), expires: float = math.inf, storable: bool = True) -> None:
    """Tell the computation in progress, if there is one, about a result that it used."""
    if (lineage := current_lineage.get()) is not None:
        lineage.inherit(tags, expires, storable)
