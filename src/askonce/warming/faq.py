"""An FAQ, from a file or from Python values: answers, each with its wordings."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from askonce.errors import SettingError
from askonce.files.calls import ApiCall
from askonce.files.columns import QUESTION, RowNote
from askonce.files.rows import COLUMNS, Row, UserFile
from askonce.settings import checked_tags

Faq: TypeAlias = str | PathLike[str] | Mapping[Any, object] | Iterable[object]

_WORDINGS = ("wording", "paraphrase", "variant", "alternative", "相似问", "相似问题", "相似问法")
_MOST_WORDING_COLUMNS = 50
_COLUMNS = {
    **COLUMNS,
    "question": (*QUESTION, "question 1", "问题1"),
    "tags": ("tags", "标签"),
    "wordings": (*_WORDINGS, "aliases"),
    **{
        f"wording {number}": [f"{name}{number}" for name in ("question", "问题", *_WORDINGS)]
        for number in range(1, _MOST_WORDING_COLUMNS + 1)
    },
}
_LONGEST_SOURCE = 255
_KEYS = ("question", "questions", "wordings", "answer", "tags")


class FaqItem(NamedTuple):
    """One answer and the wordings of its question."""

    where: str
    questions: list[str]
    answer: object  # None means that the origin is to be asked
    tags: tuple[str, ...] = ()
    call: ApiCall | None = None  # if the row logs a whole request


class Load(NamedTuple):
    """How an FAQ stands to those that were loaded before."""

    source: str = ""  # a load replaces the rows of its source
    add: bool = False  # keep those rows instead
    any_version: bool = False
    overwrite: bool = False  # replace corrections too
    dry_run: bool = False

    @classmethod
    def of(cls, faq: Faq, source: str | None, *options: bool) -> "Load":
        """A file is its own source, by its name, unless another is given."""
        if source is None:
            source = Path(faq).name if isinstance(faq, str | PathLike) else ""
        elif not (isinstance(source, str) and 0 < len(source) <= _LONGEST_SOURCE):
            raise SettingError(f"a source's name is text of 1 to {_LONGEST_SOURCE} characters")
        return cls(source.encode(errors="replace").decode(), *options)


def items_of(faq: Faq) -> list[FaqItem | RowNote]:
    """The FAQ's items, and a note for each row of a file that holds none."""
    if isinstance(faq, str | PathLike):
        rows, skipped = UserFile(Path(faq)).rows(_COLUMNS)
        return [*skipped, *map(_from_row, rows)]
    given = faq.items() if isinstance(faq, Mapping) else faq
    return [
        row if isinstance(row, FaqItem | RowNote) else _item(f"item {number}", row)
        for number, row in enumerate(given, 1)
    ]


def _from_row(row: Row) -> FaqItem | RowNote:
    if row.reply and (row.reply.failed or row.reply.calls):
        return RowNote(row.where, "Its reply was cut short, refused or a call to a tool.")
    cells = row.cells
    tags = _listed(cells.get("tags", ""), r"[,;|，；｜、\n]")
    more = _listed(cells.get("wordings", ""), r"[|｜\n]")
    numbered = [text for column, text in cells.items() if column.startswith("wording ")]
    fields = {"questions": [*row.questions, *more, *numbered], "answer": row.answer, "tags": tags}
    return _item(row.where, fields)._replace(call=row.call)


def _listed(cell: str, separator: str) -> list[str]:
    """The parts of a cell, which is a JSON list or has separators."""
    try:
        parts = list(map(str, msgspec.json.decode(cell, type=list[str | int])))
    except msgspec.DecodeError:
        parts = re.split(separator, cell)
    return [text for part in parts if (text := part.strip())]


def _item(where: str, row: object) -> FaqItem:
    try:
        match row:
            case str():
                return FaqItem(where, _wordings(row), None)
            case (questions, answer):
                return FaqItem(where, _wordings(questions), answer)
            case Mapping() if row.keys() <= set(_KEYS):
                *asked, answer, tags = map(row.get, _KEYS)
                return FaqItem(where, _wordings(asked), answer, checked_tags(tags or ()))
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
