"""Checks that a new answer will do for the clients of the old one, and puts it into a reply."""

from contextlib import suppress

import msgspec

from askonce.errors import AnswerRefusedError
from askonce.gateway.answers import reworded
from askonce.gateway.documents import decode_object
from askonce.gateway.protocols.base import MISSHAPEN
from askonce.replies import read_reply

_DEEPEST_CHECKED = 32


def words_of(value: object) -> str | None:
    """The text of a library's string, or of a reply of the gateway's that calls no tool."""
    with suppress(*MISSHAPEN):  # some other application's own data
        reply = read_reply(decode_object(value)) if isinstance(value, bytes) else None
        if reply and not reply.calls:
            return reply.text
    return value if isinstance(value, str) else None


def saying(text: str, old: object) -> object:
    """The stored value with this text in place of its own."""
    if (said := words_of(old)) is None:
        raise AnswerRefusedError("not_text", "only an answer in words can be corrected; retire it")
    if said == text:
        return old
    if (shape := _json(said)) is not None:
        if (new := _json(text)) is None:
            why = "the old answer is JSON, so its clients need the new one to be JSON too"
            raise AnswerRefusedError("not_json", why)
        if place := _misfit(shape, new, "$", _DEEPEST_CHECKED):
            why = f"the new JSON must have the old one's fields and types, but differs at {place}"
            raise AnswerRefusedError("other_shape", why, place)
    return reworded(old, text)


def _json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := msgspec.json.decode(text), dict | list):
            return parsed
    return None


def _misfit(old: object, new: object, place: str, depth: int) -> str | None:
    """Where the new JSON leaves the old one's shape. The request's schema is not stored."""
    if old is None or not depth:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        if odd := old.keys() ^ new.keys():
            return f"{place}.{min(odd)}"
        inner = (_misfit(old[name], new[name], f"{place}.{name}", depth - 1) for name in old)
        return next(filter(None, inner), None)
    if isinstance(old, list) and isinstance(new, list):
        for number, item in enumerate(new if old else ()):
            models = old[number : number + 1] + old[:1]
            found = [_misfit(model, item, f"{place}[{number}]", depth - 1) for model in models]
            if all(found):
                return found[0]
        return None
    return None if type(old) is type(new) or {type(old), type(new)} == {int, float} else place
