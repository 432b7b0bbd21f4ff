"""Takes an answer apart: sentences of prose, code, and the fields of a structured value."""

import json
import re
from dataclasses import dataclass, field
from functools import cache

from askonce.lang.characters import NARROW
from askonce.lang.lexicon import pattern

_PLAIN = NARROW | str.maketrans({"’": "'", "、": ",", "\xa0": " ", "\r": None})
_CODE = re.compile(r"```[^\n`]{0,40}\n(.*?)(?:```|\Z)|`([^`\n]{1,200})`", re.DOTALL)
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:#|//) .*")
_CODE_WORD = re.compile(r"-{0,2}\w+|[<>=!]=|[-+*/%<>]")
_MARKUP = re.compile(
    r"^[ \t]{0,12}(?:#{1,6} |[-*+•>] |\d{1,2}[.)](?!\d) ?|\d{1,2},(?=[^\x00-\x7f])"
    r"|step \d{1,2}[:.])"
    r"|\*\*|__|\[\d{1,2}\](?=[.。\s]|$)|[\"“”「」【】]",
    re.MULTILINE | re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[!?;])(?=[^\x00-\x7f])|[。\n]")
_LONGEST_SENTENCE = 1000
_MOST_COURTESIES = 4  # at the start of one sentence
_LONGEST_FIELD = 32  # bytes; a longer string is prose


@dataclass(slots=True)
class Parts:
    """An answer less its markup, greetings and sign-offs."""

    sentences: list[str] = field(default_factory=list)
    code: set[str] = field(default_factory=set)
    fields: list[tuple[str, str]] = field(default_factory=list)  # the short ones, by name


def take_apart(text: str) -> Parts:
    """Read a text, which may be JSON."""
    parts = Parts()
    try:
        value = json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        value = text
    pending: list[tuple[str, object]] = [("", value)]
    while pending:
        name, item = pending.pop()
        if isinstance(item, dict):
            pending += sorted(item.items(), reverse=True)
        elif isinstance(item, list):
            pending += [(name, each) for each in reversed(item)]
        elif item is not None:
            content = str(item).encode(errors="replace")
            if name and len(content) <= _LONGEST_FIELD:
                parts.fields.append((name, content.decode().lower()))
            _add_text(parts, content.decode())
    return parts


def _add_text(parts: Parts, text: str) -> None:
    def keep_words(code: re.Match[str]) -> str:
        lines = _COMMENT.sub("", code[1] or code[2] or "")
        parts.code.update(_CODE_WORD.findall(lines))
        return lines

    prose = _MARKUP.sub("", _CODE.sub(keep_words, text.translate(_PLAIN)))
    for piece in _SENTENCE_END.split(prose):
        sentence = _without_courtesy(piece.strip())
        if any(map(str.isalnum, sentence)):
            starts = range(0, len(sentence), _LONGEST_SENTENCE)
            parts.sentences += [sentence[at : at + _LONGEST_SENTENCE] for at in starts]


def _without_courtesy(sentence: str) -> str:
    for _ in range(_MOST_COURTESIES):
        if not (found := _courtesy().match(sentence[:300].lower())):
            break
        sentence = sentence[found.end() :]
    return sentence


@cache
def _courtesy() -> re.Pattern[str]:
    return re.compile(rf"{pattern('answer_courtesy')}(?:\W*$|[,:!] ?| [-–—] )")
