"""The requests of a log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from askonce.errors import SettingError
from askonce.files import rows
from askonce.files.calls import ApiCall
from askonce.files.columns import RowNote
from askonce.files.rows import Row, UserFile
from askonce.files.tables import NoHeaderError
from askonce.files.times import has_date, read_times
from askonce.lang.characters import has_han
from askonce.replies import ModelReply

COLUMNS = rows.COLUMNS | {
    "label": ("label", "intent", "cluster", "answer id", "category", "标签", "意图", "类别"),
    "scope": ("scope", "tenant", "namespace", "租户"),
    "time": (
        *("timestamp", "start time", "started at", "created at", "datetime", "time", "created"),
        *("@timestamp", "ts", "时间", "创建时间", "提问时间"),
    ),
    "date": ("date", "日期"),
    "cost": ("response cost", "spend", "total cost"),
}


@dataclass(frozen=True, slots=True)
class LoggedRequest:
    """One logged request. With a `call`, `question` is only for showing."""

    line: int
    where: str
    question: str
    answer: str | None = None
    label: str | None = None
    scope: str | None = None
    model: str | None = None
    time: float | None = None
    cost: float | None = None
    call: ApiCall | None = None
    reply: ModelReply | None = None


class Log(NamedTuple):
    """A log's requests, and the rows that were skipped."""

    queries: list[LoggedRequest]
    skipped: list[RowNote]


def read_log(file: UserFile, order: Sequence[str] = (), *, timed: bool = False) -> Log:
    """Reads a log's requests.

    With `timed`, every row needs a time, and the rows are put in its order.
    """
    try:
        found, skipped = file.rows(COLUMNS, order)
    except NoHeaderError as error:
        found, skipped = _labelled_questions(file)
        if not found:
            raise SettingError(f"{error}, or name them: --columns question,answer") from None
    times: Sequence[float | None] = _times(file, found) if timed else [None] * len(found)
    queries = [
        LoggedRequest(
            row.line,
            row.where,
            question,
            row.answer,
            row.cells.get("label", "").casefold() or None,
            row.cells.get("scope"),
            row.cells.get("model"),
            time,
            _cost(row.cells.get("cost", "")),
            row.call,
            row.reply,
        )
        for row, time in zip(found, times, strict=True)
        for question in row.questions
    ]
    return Log(sorted(queries, key=lambda query: query.time or 0.0), skipped)


def _cost(text: str) -> float | None:
    try:
        return cost if 0 <= (cost := float(text)) < math.inf else None
    except ValueError:
        return None


def _times(file: UserFile, found: list[Row]) -> list[float]:
    """Each row's time. A log may keep the date and the time of day in a column each."""
    texts = {}
    for row in found:
        time, date = row.cells.get("time", ""), row.cells.get("date", "")
        texts[row.where] = time if has_date(time) else f"{date} {time}".strip()
    try:
        return read_times(texts)
    except SettingError as error:
        raise SettingError(f"{file.path}: {error}") from None


def _labelled_questions(file: UserFile) -> tuple[list[Row], list[RowNote]]:
    """The one table that is plain without a header: sentences, each with a one-word label."""
    try:
        found, skipped = file.rows(COLUMNS, ("question", "label"))
    except SettingError:
        return [], []
    labels = [row.cells.get("label", " ") for row in found]
    sentences = sum(is_sentence(row.questions[0]) for row in found)
    words = all(" " not in label and len(label) <= 64 for label in labels)
    recur = labels.count(labels[0]) > 1 and 1 < len(set(labels)) <= len(labels) / 2
    return (found, skipped) if words and recur and 2 * sentences > len(found) else ([], [])


def is_sentence(text: str) -> bool:
    return " " in text or bool(has_han(text))
