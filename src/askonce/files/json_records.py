"""Reads the records of a JSON file: one a line, a list, or lists inside a wrapping object."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count, groupby, islice
from typing import Any, TextIO

from askonce.errors import SettingError
from askonce.files.calls import conversation, is_api_reply, is_message
from askonce.files.columns import ANSWER, QUESTION, Columns, Record, field, places
from askonce.files.exports import export_of, named_columns
from askonce.files.text import Content

SUFFIXES = (".jsonl", ".ndjson", ".json")
_ROWS_SAMPLED = 5
_CHUNK = 2**20  # characters
_LONGEST_TOKEN = 16  # a word or an escape that a chunk cuts fails to parse this near its end
_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# What may stand between two records: the brackets and commas of a list, and comments.
_BETWEEN = re.compile(r"(?:[\s\ufeff,\[\]]|(?://|#)[^\r\n]*)*+")
_SPACE = re.compile(r"\s*")
# Strings are matched too, so that the commas in them are passed over.
_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|,(?=\s*+[}\]])')
_LIST_OF_LISTS = re.compile(r"\s*\[\s*\[|\s*\[.*\][ \t\r]*\n\s*\[")


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(content: Content, columns: Columns) -> Iterator[Record]:
    """Reads the records of a JSON file, one outermost value or item of its list at a time.

    Records are named by their line, or by their number where they share one.
    """
    with content.text() as text:
        has_lists = _LIST_OF_LISTS.match(text.read(_CHUNK))
        text.seek(0)
        values = _conversations(text) if has_lists else _values(text, _BETWEEN)
        first, numbers = list(islice(values, 2)), count(1)
        found = (
            (line, fields)
            for line, value in chain(first, values)
            for fields in _unwrapped(value, columns, alone=len(first) == 1)
        )
        for line, group in groupby(found, key=lambda pair: pair[0]):
            shared = list(islice(group, 2))
            for (_, fields), number in zip(chain(shared, group), numbers, strict=False):
                at, unit = (number, "item") if len(shared) > 1 else (line, "line")
                yield Record(at, f"{unit} {at}", fields)


def _conversations(text: TextIO) -> Iterator[tuple[int, object]]:
    """Reads rows that are lists of messages. Any other list has no field names to go by."""
    for line, value in _values(text, _SPACE):
        is_one = isinstance(value, list) and any(map(is_message, value))
        for row in value if isinstance(value, list) and not is_one else [value]:
            if not conversation(row):
                raise SettingError(
                    "its rows are lists; give each as an object with a question field"
                )
            yield line, {"messages": row}


def _values(file: TextIO, between: re.Pattern[str]) -> Iterator[tuple[int, object]]:
    """One value after another, however they are spread over lines."""
    decoder = json.JSONDecoder()
    text, at, line, is_whole = "", 0, 1, False  # `line` is that of `text[at]`
    while True:
        start = space.end() if (space := between.match(text, at)) else at
        if start == len(text) and is_whole:
            return
        begins = line + text.count("\n", at, start)
        try:
            value, end = decoder.raw_decode(text, start)
            is_cut = end == len(text)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", "too deep or too long")
            is_near_end = getattr(error, "pos", -_LONGEST_TOKEN) + _LONGEST_TOKEN > len(text)
            is_cut = is_near_end or why.startswith("Unterminated")
            if is_whole or not is_cut:
                if (mended := _TRAILING_COMMA.sub(r"\1", text[start:])) == text[start:]:
                    raise SettingError(
                        f"line {begins} is not valid JSON ({why}); fix or drop it"
                    ) from None
                text, at, line = mended, 0, begins
                continue
        if is_cut and not is_whole:
            more = file.read(max(_CHUNK, 3 * (len(text) - at)))
            text, at, is_whole = text[at:] + more, 0, not more
        else:
            yield begins, value
            at, line = end, begins + text.count("\n", start, end)


def _unwrapped(value: object, columns: Columns, alone: bool) -> Iterator[dict[str, Any]]:
    """The rows in a value. They inherit a wrapper's plain fields, such as a model or an answer."""
    if not isinstance(value, dict):
        yield {"question": value if isinstance(value, str) else None}
        return
    match value:
        case {"observations": [{"type": _}, *_] as steps} | {
            "trace": {"observations": [{"type": _}, *_] as steps}
        } if any(isinstance(step, dict) and step.get("type") == "GENERATION" for step in steps):
            yield from (step for step in steps if isinstance(step, dict))  # a trace of Langfuse
            return
    inner = {name: part for name, part in value.items() if _holds_rows(part, columns)}
    is_span = (export := export_of(tuple(value))) and "run_type" in export.names
    if is_span or not (inner or alone):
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
        required in named_columns(list(row), columns) or _holds_rows(row, columns, depth)
        for row in firsts
    )


def _maps_questions_to_answers(value: dict[str, Any], columns: Columns) -> bool:
    sentences = sum(" " in key or not key.isascii() for key in value)
    only_text = all(isinstance(answer, str) for answer in value.values())
    return only_text and 2 * sentences > len(value) and not places(list(value), columns)
