"""An FAQ, from a file or from Python values: answers, each with its wordings."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from askonce import tables
from askonce.errors import SettingError
from askonce.settings import checked_tags

Faq: TypeAlias = str | PathLike[str] | Mapping[Any, object] | Iterable[object]

_WORDINGS = ("wording", "paraphrase", "variant", "alternative", "相似问", "相似问题", "相似问法")
_MOST_WORDING_COLUMNS = 50
_COLUMNS = {
    "question": (*tables.QUESTION, "question 1", "问题1"),
    "answer": tables.ANSWER,
    "tags": ("tags", "标签"),
    "wordings": (*_WORDINGS, "aliases"),
    **{
        f"wording {number}": [f"{name}{number}" for name in ("question", "问题", *_WORDINGS)]
        for number in range(1, _MOST_WORDING_COLUMNS + 1)
    },
}
_KEYS = ("question", "questions", "wordings", "answer", "tags")


class Item(NamedTuple):
    where: str
    questions: list[str]
    answer: object  # None means that the origin is to be asked
    tags: tuple[str, ...] = ()


def items_of(faq: Faq) -> list[Item]:
    if isinstance(faq, str | PathLike):
        return [_from_row(row) for row in tables.read_table(Path(faq), _COLUMNS)]
    rows = faq.items() if isinstance(faq, Mapping) else faq
    return [_item(f"item {number}", row) for number, row in enumerate(rows, 1)]


def _from_row(row: tables.Row) -> Item:
    cells = dict(row.cells)
    answer, tags = cells.pop("answer", None), _listed(cells.pop("tags", ""), r"[,;|，；｜、\n]")
    more = _listed(cells.pop("wordings", ""), r"[|｜\n]")
    questions = [*_listed(cells.pop("question"), None), *more, *cells.values()]
    return _item(f"line {row.line}", {"questions": questions, "answer": answer, "tags": tags})


def _listed(cell: str, separator: str | None) -> list[str]:
    """A cell may hold a JSON list."""
    try:
        parts = list(map(str, msgspec.json.decode(cell, type=list[str | int])))
    except msgspec.DecodeError:
        parts = re.split(separator, cell) if separator else [cell]
    return [text for part in parts if (text := part.strip())]


def _item(where: str, row: object) -> Item:
    try:
        match row:
            case Item():
                return row
            case str():
                return Item(where, _wordings(row), None)
            case (questions, answer):
                return Item(where, _wordings(questions), answer)
            case Mapping() if row.keys() <= set(_KEYS):
                *asked, answer, tags = map(row.get, _KEYS)
                return Item(where, _wordings(asked), answer, checked_tags(tags or ()))
        raise SettingError(
            f"it must be a question, a (questions, answer) pair or a mapping of {', '.join(_KEYS)}"
        )
    except SettingError as error:
        raise SettingError(f"{where}: {error}") from None


def _wordings(given: object) -> list[str]:
    if isinstance(given, str | None):
        return [given] if given and given.strip() else []
    if not isinstance(given, list | tuple):
        raise SettingError(f"a question must be text, not {type(given).__name__}")
    return [wording for part in given for wording in _wordings(part)]
