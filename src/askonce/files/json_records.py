"""Reads the records of a JSON file: one a line, a list, or lists inside a wrapping object."""

import json
import re
from collections.abc import Iterator
from typing import Any

from askonce.errors import SettingError
from askonce.files.calls import conversation, is_api_reply, is_message
from askonce.files.columns import ANSWER, QUESTION, Columns, Record, field, places

SUFFIXES = (".jsonl", ".ndjson", ".json")
_ROWS_SAMPLED = 5
_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# What may stand between two records: the brackets and commas of a list, and comments.
_BETWEEN = re.compile(r"(?:[\s\ufeff,\[\]]|(?://|#)[^\r\n]*)*+")
_SPACE = re.compile(r"\s*")
# Strings are matched too, so that the commas in them are passed over.
_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|,(?=\s*+[}\]])')
_LIST_OF_LISTS = re.compile(r"\s*\[\s*\[|\s*\[.*\][ \t\r]*\n\s*\[")


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(text: str, columns: Columns) -> list[Record]:
    """Reads the records of a JSON text.

    Records are named by their line, or by their number where some share a line.
    """
    if re.search(r",\s*[}\]]", text):
        text = _TRAILING_COMMA.sub(r"\1", text)
    values = list(_conversations(text) if _LIST_OF_LISTS.match(text) else _values(text, _BETWEEN))
    found = [
        (line, fields)
        for line, value in values
        for fields in _unwrapped(value, columns, alone=len(values) == 1)
    ]
    if len({line for line, _ in found}) == len(found):
        return [Record(line, f"line {line}", fields) for line, fields in found]
    return [Record(n, f"item {n}", fields) for n, (_, fields) in enumerate(found, 1)]


def _conversations(text: str) -> Iterator[tuple[int, object]]:
    """Reads rows that are lists of messages. Any other list has no field names to go by."""
    for line, value in _values(text, _SPACE):
        is_one = isinstance(value, list) and any(map(is_message, value))
        for row in value if isinstance(value, list) and not is_one else [value]:
            if not conversation(row):
                raise SettingError(
                    "its rows are lists; give each as an object with a question field"
                )
            yield line, {"messages": row}


def _values(text: str, between: re.Pattern[str]) -> Iterator[tuple[int, object]]:
    """One value after another, however they are spread over lines."""
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while (space := between.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too long"
            raise SettingError(f"line {line} is not valid JSON ({why}); fix or drop it") from None
        yield line, value


def _unwrapped(value: object, columns: Columns, alone: bool) -> Iterator[dict[str, Any]]:
    """The rows in a value. They inherit a wrapper's plain fields, such as a model or an answer."""
    if not isinstance(value, dict):
        yield {"question": value if isinstance(value, str) else None}
        return
    inner = {name: part for name, part in value.items() if _holds_rows(part, columns)}
    if not (inner or alone):
        yield value
        return
    rest = {name: part for name, part in value.items() if name not in inner}
    # An API's reply may wrap its rows beside "message": "ok", which is no question.
    asks = field(rest, *QUESTION) and (field(value, *ANSWER) or not alone)
    if inner and not (asks or isinstance(field(value, *QUESTION), dict)):
        shared = {name: part for name, part in rest.items() if not field({name: part}, *QUESTION)}
        for part in inner.values():
            for row in part if isinstance(part, list) else [part]:
                yield from (shared | fields for fields in _unwrapped(row, columns, alone=False))
    elif alone and _maps_questions_to_answers(value, columns):
        yield from ({"question": question, "answer": answer} for question, answer in value.items())
    else:
        yield value


def _holds_rows(value: object, columns: Columns, depth: int = 4) -> bool:
    """Whether a value is a list of rows, or wraps one. A list of messages is part of one row."""
    if isinstance(value, dict):
        parts = value.values() if depth and not is_api_reply(value) else ()
        return any(_holds_rows(part, columns, depth - 1) for part in parts)
    if not isinstance(value, list):
        return False
    firsts = [row for row in value[:_ROWS_SAMPLED] if isinstance(row, dict)]
    if any(is_message(row) or row.get("type") in ("text", "input_text") for row in firsts):
        return False
    required = next(iter(columns))
    return any(
        required in places(list(r), columns) or _holds_rows(r, columns, depth) for r in firsts
    )


def _maps_questions_to_answers(value: dict[str, Any], columns: Columns) -> bool:
    sentences = sum(" " in key or not key.isascii() for key in value)
    only_text = all(isinstance(answer, str) for answer in value.values())
    return only_text and 2 * sentences > len(value) and not places(list(value), columns)
