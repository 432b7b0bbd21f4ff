"""The rows of a log."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from askonce import tables
from askonce.errors import SettingError
from askonce.lang.characters import has_han

COLUMNS = {
    "question": tables.QUESTION,
    "answer": tables.ANSWER,
    "label": ("label", "intent", "cluster", "answer id", "category", "标签", "意图", "类别"),
    "scope": ("scope", "tenant", "namespace", "租户"),
    "time": ("time", "timestamp", "created at", "created", "datetime", "date", "时间"),
}
_LATEST = 10**11  # as seconds, this is thousands of years away, so it means milliseconds


@dataclass(frozen=True, slots=True)
class Query:
    line: int
    question: str
    answer: str | None = None
    label: str | None = None
    scope: str | None = None
    time: float | None = None


def read_log(path: Path, order: Sequence[str] = (), *, timed: bool = False) -> list[Query]:
    """With `timed`, every row needs a time, and the rows are put in its order."""
    try:
        rows = tables.read_table(path, COLUMNS, order=order)
    except tables.NoHeaderError as error:
        rows = _labelled_questions(path)
        if not rows:
            raise SettingError(f"{error}, or name them: --columns question,answer") from None
    queries = [_query(path, row, timed) for row in rows]
    return sorted(queries, key=lambda query: query.time or 0.0)


def _labelled_questions(path: Path) -> list[tables.Row]:
    """The one table that is plain without a header: sentences, each with a one-word label."""
    try:
        rows = tables.read_table(path, COLUMNS, order=("question", "label"))
    except SettingError:
        return []
    labels = [row.cells.get("label", " ") for row in rows]
    sentences = sum(is_sentence(row.cells["question"]) for row in rows)
    words = all(" " not in label and len(label) <= 64 for label in labels)
    recur = labels.count(labels[0]) > 1 and 1 < len(set(labels)) <= len(labels) / 2
    return rows if words and recur and 2 * sentences > len(rows) else []


def is_sentence(text: str) -> bool:
    return " " in text or bool(has_han(text))


def _query(path: Path, row: tables.Row, timed: bool) -> Query:
    cells = row.cells | _chat(row.cells)
    label = cells.get("label")
    return Query(
        row.line,
        cells["question"],
        cells.get("answer"),
        label and label.casefold(),
        cells.get("scope"),
        _seconds(path, row) if timed else None,
    )


def _chat(cells: dict[str, str]) -> dict[str, str]:
    """A logged conversation: the last user turn is the question, and those before it are scope."""
    request = _parsed(cells["question"])
    turns = request.get("messages") if isinstance(request, dict) else request
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        return {}
    last = max((at for at, turn in enumerate(turns) if turn.get("role") == "user"), default=None)
    if last is None:
        return {}
    model = request.get("model") if isinstance(request, dict) else None
    found = {
        "question": tables.as_text(turns[last].get("content")),
        "scope": json.dumps([cells.get("scope"), model, turns[:last]], sort_keys=True),
    }
    match _parsed(cells.get("answer", "")), turns[-1]:
        case {"choices": [{"message": {"content": str(answer)}}]}, _:
            found["answer"] = tables.as_text(answer)
        case _, {"role": "assistant", "content": str(answer)}:
            found["answer"] = tables.as_text(answer)
    return found


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def _seconds(path: Path, row: tables.Row) -> float:
    text = row.cells.get("time", "")
    try:
        if text.partition(".")[0].isdigit() and 10**9 <= (number := float(text)) < 1000 * _LATEST:
            return number if number < _LATEST else number / 1000
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise SettingError(
            f"{path}: line {row.line} has the time {tables.quoted(text)}; --ttl needs a time "
            "column with values such as 2025-03-31T14:05:00, or Unix time"
        ) from None
