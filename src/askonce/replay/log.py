"""The requests of a log."""

import math
import pickle
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile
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
_LABELLED = ("question", "label")
_MOST_IN_MEMORY = 2**25  # bytes of requests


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


class LoggedRequests:
    """A log's requests, in order. Those of a large log wait in a temporary file with no name."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[float | None, int]] = []  # each one's time, and its offset

    def append(self, request: LoggedRequest) -> None:
        self._places.append((None, self._file.seek(0, 2)))
        pickle.dump(request, self._file)

    def sort_by(self, times: Sequence[float]) -> None:
        self._places = sorted(zip(times, (offset for _, offset in self._places), strict=True))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> LoggedRequest:
        time, offset = self._places[number]
        self._file.seek(offset)
        request: LoggedRequest = pickle.load(self._file)
        return request if time is None else replace(request, time=time)

    def __iter__(self) -> Iterator[LoggedRequest]:
        return map(self.__getitem__, range(len(self)))


class Log(NamedTuple):
    """A log's requests, and the rows that were skipped."""

    queries: LoggedRequests
    skipped: list[RowNote]


def read_log(file: UserFile, order: Sequence[str] = (), *, timed: bool = False) -> Log:
    """Reads a log's requests.

    With `timed`, every row needs a time, and the rows are put in its order.
    """
    try:
        return _read(file, order, timed)
    except NoHeaderError as error:
        if not _has_labelled_questions(file):
            raise SettingError(f"{error}, or name them: --columns question,answer") from None
    except RecursionError:
        raise SettingError(f"{file.path}: its JSON is nested too deep") from None
    return _read(file, _LABELLED, timed)


def _read(file: UserFile, order: Sequence[str], timed: bool) -> Log:
    log, times = Log(LoggedRequests(), []), []
    for row in file.each_row(COLUMNS, order, log.skipped):
        cells = row.cells
        for question in row.questions:
            times += [(row.where, _time(row))] if timed else []
            log.queries.append(
                LoggedRequest(
                    row.line,
                    row.where,
                    question,
                    row.answer,
                    cells.get("label", "").casefold() or None,
                    cells.get("scope"),
                    cells.get("model"),
                    None,
                    _cost(cells.get("cost", "")),
                    row.call,
                    row.reply,
                )
            )
    if timed:
        try:
            log.queries.sort_by(read_times(times))
        except SettingError as error:
            raise SettingError(f"{file.path}: {error}") from None
    return log


def _cost(text: str) -> float | None:
    try:
        return cost if 0 <= (cost := float(text)) < math.inf else None
    except ValueError:
        return None


def _time(row: Row) -> str:
    """A log may keep the date and the time of day in a column each."""
    time, date = row.cells.get("time", ""), row.cells.get("date", "")
    return time if has_date(time) else f"{date} {time}".strip()


def _has_labelled_questions(file: UserFile) -> bool:
    """The one table that is plain without a header: sentences, each with a one-word label."""
    try:
        found = [
            (is_sentence(row.questions[0]), row.cells.get("label", " ")[:65])
            for row in file.each_row(COLUMNS, _LABELLED, [])
        ]
    except SettingError:
        return False
    sentences, labels = zip(*found, strict=True)
    words = all(" " not in label and len(label) <= 64 for label in labels)
    recur = labels.count(labels[0]) > 1 and 1 < len(set(labels)) <= len(labels) / 2
    return words and recur and 2 * sum(sentences) > len(found)


def is_sentence(text: str) -> bool:
    return " " in text or bool(has_han(text))
