"""What columns and JSON fields may be called, and the records that every kind of file yields."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from askonce.admission.privacy import is_private_message

# By column: the headers that stand for it, the likeliest first.
Columns: TypeAlias = Mapping[str, Sequence[str]]

QUESTION = (
    *("question", "query", "prompt", "user query", "user question", "user message", "utterance"),
    *("instruction", "input", "request", "message", "text", "q"),
    *("conversation", "request body", "body", "params", "proxy server request"),
    *("问题", "用户问题", "标准问题", "标准问", "提问", "问句", "查询", "输入", "問題"),
)
ANSWER = (
    *("answer", "response", "reply", "completion", "output", "assistant", "a", "response body"),
    *("答案", "标准答案", "回答", "回复", "输出", "回覆"),
)
_NOTE_IN_HEADER = re.compile(r"\(.{0,100}\)$")


class Record(NamedTuple):
    """A row of a table or an object of a JSON file, under the file's own names."""

    line: int
    where: str  # for people, such as "line 7"
    fields: dict[str, Any]


class RowNote(NamedTuple):
    """What became of a row that was not simply used."""

    where: str  # such as "line 7"; the row's text may be private
    why: str


@lru_cache(4096)
def header_key(header: str) -> str:
    """A header without its case, spacing, plural and a note in brackets."""
    plain = _NOTE_IN_HEADER.sub("", unicodedata.normalize("NFKC", header[:200]).strip())
    return re.sub(r"[\s_\-:*#\"\ufeff]", "", plain.casefold()).removesuffix("s")


def places(names: Sequence[str], columns: Columns) -> dict[str, int]:
    """For each column that is among these headers, its position."""
    keys = list(map(header_key, names))
    found = {}
    for column, headers in columns.items():
        if present := [key for key in map(header_key, headers) if key in keys]:
            found[column] = keys.index(present[0])
    return found


def field(fields: Mapping[str, Any], *headers: str) -> Any:
    """The value under the first of these headers that has one."""
    filled = {header_key(name): value for name, value in fields.items() if value not in _EMPTY}
    return next((filled[key] for key in map(header_key, headers) if key in filled), None)


_EMPTY: tuple[object, ...] = (None, "", "{}", [], {})


def quoted(value: str) -> str:
    """A value as an error message may show it."""
    return "(personal data)" if is_private_message(value[:1000]) else repr(value[:60])
