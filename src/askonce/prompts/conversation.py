"""A request's turns: its opening, its earlier exchanges, and the searches after its question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec import json

from askonce.lang.normalize import Normalizer

_normal_form = Normalizer()
_ANY_QUESTION = "where is it"
_LONGEST_GREETING, _LONGEST_OPENING = 80, 8  # characters, turns
# These fields of a message differ from call to call, or hold what the model thought on the way.
_BOOKKEEPING = (
    "role", "type", "status", "index", "reasoning", "thinking", "signature", "thought", "summary",
    "encrypted", "additional_kwargs",
)  # fmt: skip
_PAYLOADS = ("arguments", "args", "input", "response")  # whose own fields are the tool's


class Spot(NamedTuple):
    """Where a text stands in a request."""

    holder: dict[str, Any]
    key: str

    @property
    def text(self) -> str:
        if not isinstance(text := self.holder[self.key], str):
            raise TypeError("not text")
        return text

    def put(self, value: object) -> None:
        self.holder[self.key] = value


class Turn(NamedTuple):
    """One message of a conversation."""

    role: Literal["user", "assistant", "tool"]
    message: object  # as it stands in `Conversation.messages`
    texts: list[Spot]
    only_text: bool = True  # it has no picture, file or tool call

    @property
    def text(self) -> str:
        return "\n".join([spot.text for spot in self.texts])


@dataclass(slots=True)
class Conversation:
    """A request's texts, by who wrote them. Each protocol and framework makes one."""

    messages: list[Any] = field(default_factory=list)  # the request's own list
    instructions: list[Spot] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    material: list[str] = field(default_factory=list)  # attached documents and tool results
    exact_only: bool = False

    def divide(self) -> tuple[list[Turn], list[Turn], list[Turn]]:
        """The opening greetings, the other turns before the question, and those after it."""
        places = [at for at, turn in enumerate(self.turns) if turn.role == "user"]
        last = places[-1]
        first = next((at for at in places[:-1] if not _only_greets(self.turns[at], at)), last)
        return self.turns[:first], self.turns[first:last], self.turns[last + 1 :]

    def drop(self, turns: Sequence[Turn]) -> None:
        dropped = {id(turn.message) for turn in turns}
        self.messages[:] = [message for message in self.messages if id(message) not in dropped]


def contents_of(value: object, name: str = "") -> Iterator[str]:
    """All that a message says, in any protocol: its texts, its calls and their results."""
    if isinstance(value, str):
        yield value
    elif name in _PAYLOADS:
        yield json.encode(value, enc_hook=repr).decode()
    elif isinstance(value, list):
        for part in value:
            yield from contents_of(part)
    elif isinstance(value, dict):
        for key, part in value.items():
            if not (key.startswith(_BOOKKEEPING) or key == "id" or key.endswith("_id")):
                yield from contents_of(part, key)
    elif value:
        yield f"{name} {value}"


def _only_greets(turn: Turn, place: int) -> bool:
    return (
        place < _LONGEST_OPENING
        and turn.only_text
        and _is_courtesy(turn.text[: _LONGEST_GREETING + 1])
    )


@lru_cache(1024)
def _is_courtesy(text: str) -> bool:
    """Whether the normal form would drop the text from before a question."""
    before = text.rstrip("!?.~ ！？。～")
    return (
        len(text) <= _LONGEST_GREETING
        and _normal_form(f"{before}, {_ANY_QUESTION}") == _ANY_QUESTION
    )
