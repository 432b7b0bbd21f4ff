"""Splits retrieved text, or a search tool's result, into passages."""

import re
from contextlib import suppress

from msgspec import MsgspecError, Raw, json

from askonce.match.context.items import Passage
from askonce.prompts.marks import words

_NAME = words("passage")
_LABEL = rf"(?:\[(?:{_NAME} ?)?\d{{1,3}}\][:：]?|{_NAME} ?\[?\d{{1,3}}\]?[:：\n]|ID: \d{{1,3}}\n)"
_NUMBERED = re.compile(rf" *+(?:{_LABEL}|\d{{1,3}}[.、)] ) ?\r?\n?", re.IGNORECASE)
_NUMBER_ATTRIBUTE = re.compile(r""" (?:id|index)=["']?\d{1,3}["']?(?=[ >])""")
_DIVIDER = rf"[ \t]*+(?:-{{3,}}+|={{3,}}+|```json|\[END {_NAME} \d{{1,3}}\])?\r?(?:\n|\Z)"
_GAP = re.compile(rf'(\n(?:(?:{_DIVIDER})++|(?={_LABEL}|\{{")|(?<=\}}\n)(?=```)))', re.IGNORECASE)
_ENDS = tuple('.!?:。！？："”>}')
_SHORTEST = 80  # bytes
# More than this is a document, not a retriever's choice.
_MOST_PASSAGES, _MOST_CHARACTERS = 500, 250_000
_DEEPEST_LIST = 4


def split_passages(context: str) -> tuple[Passage, ...]:
    """The passages, in order. Only what divides them is left out."""
    if len(context) > _MOST_CHARACTERS:
        return (Passage(context),)
    texts = _json_results(context) or _blocks(context)
    return tuple(map(_numbered, texts)) if len(texts) <= _MOST_PASSAGES else (Passage(context),)


def _json_results(context: str) -> list[str]:
    """The elements of the list that makes up most of a JSON value, after what surrounds it."""
    with suppress(MsgspecError, ValueError, RecursionError):
        value = context.strip()
        for _ in range(_DEEPEST_LIST):
            held = json.decode(value, type=list[Raw] | dict[str, Raw])
            if isinstance(held, list) and held:
                around = context.strip().replace(value, "[]", 1)
                return [around] * (around != "[]") + [str(raw, "utf-8") for raw in held]
            fields = held.values() if isinstance(held, dict) else ()
            value = str(max(fields, key=len, default=b""), "utf-8")
            if not value.startswith(("[", "{")):
                break
        return [context]
    return []


def _blocks(context: str) -> list[str]:
    """A short line that is no sentence, such as a heading, belongs to the block after it."""
    gap = _GAP if _GAP.search(context.strip()) else re.compile(r"(\n)(?=\S)")
    if element := re.match(r"\s*+<(\w{1,40})[ >]", context):
        between = re.compile(rf"(?<=>)(\s*+(?:-{{3,}}+\s*+)?)(?=<{element[1]}[ >])")
        gap = between if between.search(context) else gap
    pieces = gap.split(context.lstrip("\r\n"), 10 * _MOST_PASSAGES)
    blocks, text = [], ""
    for piece, divider in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        text += piece
        is_long = len(piece[:_SHORTEST].encode(errors="replace")) >= _SHORTEST
        is_set_off = divider.strip() or not divider or (gap is _GAP and divider == "\n")
        if is_long or is_set_off or piece.rstrip().endswith(_ENDS):
            blocks += [text.rstrip()] if text.strip() else []
            text = ""
        elif text:
            text += divider
    return blocks


def _numbered(text: str) -> Passage:
    found = _NUMBER_ATTRIBUTE.search(text, 0, 40) if text[0] == "<" else _NUMBERED.match(text)
    if found is None:
        return Passage(text)
    number = "".join(filter(str.isdigit, found[0]))
    return Passage(text[: found.start()] + text[found.end() :], number)
