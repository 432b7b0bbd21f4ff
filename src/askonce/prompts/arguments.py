"""Reads the `history=` and `passages=` of the library's calls."""

from collections.abc import Iterable
from typing import Any, Literal

from askonce.errors import SettingError
from askonce.match.context.items import Passage
from askonce.prompts.conversation import Conversation, Spot, Turn
from askonce.prompts.parts import PromptParts, read_parts
from askonce.prompts.passages import split_passages
from askonce.replies import field

_ROLES: dict[str, Literal["user", "assistant", "tool"] | None] = {
    "user": "user", "human": "user", "assistant": "assistant", "ai": "assistant",
    "model": "assistant", "tool": "tool", "system": None, "developer": None,
}  # fmt: skip


def parts_of(question: str, history: Iterable[object], passages: Iterable[object]) -> PromptParts:
    """The parts of a call. Unlike a prompt's, its question is taken as it is."""
    if isinstance(history, str | dict) or not isinstance(history, Iterable):
        raise SettingError(f"history must be a list of messages, not {type(history).__name__}")
    conversation = Conversation([*map(_message, history), {"role": "user", "content": ""}])
    for message in conversation.messages:
        spots = [Spot(message, "content")]
        if role := _ROLES[message["role"]]:
            conversation.turns.append(Turn(role, message, spots))
            conversation.material += [message["content"]] * (role == "tool")
        else:
            conversation.instructions += spots
    given = _passages(passages)
    conversation.material += [passage.text for passage in given]
    parts = read_parts(conversation)
    parts.question = question
    parts.passages += given
    return parts


def _message(given: object) -> dict[str, Any]:
    """A text alone is the user's."""
    if isinstance(given, str):
        given = "user", given
    role, text = field(given, "role", "type"), field(given, "content")
    if isinstance(given, tuple | list) and len(given) == 2:
        role, text = given
    role = getattr(role, "value", role)
    if not (isinstance(role, str) and role in _ROLES and isinstance(text, str)):
        raise SettingError(
            'each message of history must have a role, such as "user" or "assistant", and text '
            'as its content: {"role": "user", "content": "Hello"}'
        )
    return {"role": _ROLES[role] or "system", "content": text}


def _passages(given: Iterable[object]) -> list[Passage]:
    """Each passage is numbered by its place, since the prompt may cite it so."""
    if isinstance(given, str):
        return list(split_passages(given)) if given.strip() else []
    listed = given if isinstance(given, Iterable) else [given]
    texts = [
        each if isinstance(each, str) else field(each, "page_content", "text") for each in listed
    ]
    if not all(isinstance(text, str) for text in texts):
        raise SettingError("passages must be texts, or documents with a page_content or text")
    return [Passage(text, str(number)) for number, text in enumerate(texts, 1)]
