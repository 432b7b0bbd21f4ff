"""One request to the cache, whichever way it came in."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from askonce import values
from askonce.errors import UnsupportedValueError
from askonce.kinds import Kind

if TYPE_CHECKING:
    from askonce.match.decision import Gist

# A scope in a form that is quick to hash. It stays in this process's memory.
Token: TypeAlias = str | bytes | None
# The question, the scope's token and the version.
Address: TypeAlias = tuple[str, Token, str]

_LONGEST_TOKEN = 200


def token(scope: object) -> Token:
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
    """`ttl` and `tags` have been through `checked_ttl` and `checked_tags`."""

    question: str
    scope: Token = None
    version: str = ""
    pool: Token = None  # which scopes share evidence; None keeps it to this scope
    kind: Kind = Kind.ANSWER
    ttl: float | None = None
    tags: tuple[str, ...] = ()
    exact_only: bool = False
    fresh: bool = False  # skip the lookup and replace the entry
    store: bool = True
    teach: bool = True
    max_age: float | None = None
    # The next three must be part of the scope too. They are here only for the safety rules.
    instructions: object = None  # a system prompt, or any value that may hold one
    history: tuple[str, ...] = ()  # the user's earlier turns
    material: tuple[str, ...] = ()  # documents or tool results sent along with the question
    gist: Callable[[Any], "Gist"] = values.as_text  # what of a value the judge compares

    @property
    def address(self) -> Address:
        return self.question, self.scope, self.version


class Usage(NamedTuple):
    """The tokens that an origin call took, and that each later hit saves."""

    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
