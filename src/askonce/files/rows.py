"""The one reader of logs and FAQs: a file's rows, each a question with what is known of it.

A record that can't be used is never dropped in silence: it comes back as a `RowNote`.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, cycle
from pathlib import Path
from typing import Any, NamedTuple

from askonce.errors import SettingError
from askonce.files.calls import (
    CHAT,
    ApiCall,
    conversation,
    find_call,
    is_api_reply,
    model_reply,
    parsed,
    text_of,
)
from askonce.files.columns import (
    ANSWER,
    QUESTION,
    Columns,
    Record,
    RowNote,
    field,
    header_key,
    places,
)
from askonce.files.exports import renamed
from askonce.files.formats import read_records
from askonce.files.text import Content
from askonce.replies import ModelReply

# The columns that every log and FAQ may have.
COLUMNS: dict[str, Sequence[str]] = {
    "question": QUESTION,
    "answer": ANSWER,
    "input": ("input", "context"),  # what an instruction is about
    "system": ("system", "system prompt", "系统提示词"),
    "history": ("history", "chat history"),
    "model": ("model", "model name", "模型"),
}
_PROSE = re.compile(r"[.!?:。！？：，]\s*$|[^\x00-\x7f]{9}|.{25}|\n")
_SPEAKER = re.compile(
    r"(?:^|(?<=[\s。？！]))(?:(human|user|用户)|assistant|ai|bot|助手|客服)[:：]", re.IGNORECASE
)
_FORMULA_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR)!)")
# What LiteLLM and Langfuse put in place of text that is too long to log.
_CUT = re.compile(r"\(litellm_truncated |\.\.\. \(truncated \d+ chars\)|<truncated due to ")
# The kinds of a trace's steps: calls to a model, and those that may stand for a whole request.
_MODEL_RUN = re.compile(r"llm|chat(?:_model)?|generation|(?:text_)?completion|generate_content")
_OUTER_RUNS = ("chain", "agent", "invoke_agent")
_PLACES_SHOWN = 20
_MISSHAPEN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Row(NamedTuple):
    """One usable row of a log or an FAQ."""

    line: int
    where: str
    questions: list[str]  # the wordings that the row lists, mostly one
    answer: str | None
    cells: dict[str, str]  # the other columns, trimmed, without the empty ones
    call: ApiCall | None = None  # if the row logs a request to an API
    reply: ModelReply | None = None  # if it logs a model's whole reply, and not just its text
    is_cut: bool = False  # the log has shortened its request or its answer


class _Unusable(Exception):
    """Says why a record is no row."""


class UserFile:
    """A file's records. Every failure but an `OSError` is a `SettingError` that names it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._naming_the_file():
            self._content = Content(path)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            error.args = (f"{self.path}: {error}",)
            raise
        except RecursionError:
            raise SettingError(f"{self.path}: its JSON is nested too deep") from None

    def records(self, columns: Columns, order: Sequence[str] = ()) -> Iterator[Record | RowNote]:
        """The file's records as they are read, and a note for each part that has none.

        The first of `columns` is required. `order` stands in for a missing header.
        """
        required = next(iter(columns))
        names = [columns[name][0] if name in columns else name for name in order]
        with self._naming_the_file():
            if order and required not in places(names, columns):
                raise SettingError(f"the columns given lack {required}")
            yield from read_records(self._content, columns, names)

    def rows(self, columns: Columns, order: Sequence[str] = ()) -> tuple[list[Row], list[RowNote]]:
        """The rows that hold a whole question and answer, and a note for each of the others."""
        skipped: list[RowNote] = []
        rows = list(self.each_row(columns, order, skipped))
        skipped += [
            RowNote(row.where, "The log has cut its text short.") for row in rows if row.is_cut
        ]
        return [row for row in rows if not row.is_cut], skipped

    def each_row(
        self, columns: Columns, order: Sequence[str], skipped: list[RowNote]
    ) -> Iterator[Row]:
        """The usable rows, of which there must be one. `skipped` gets a note for each other."""

        @cache
        def traces_with_calls() -> set[str]:
            traces = set()
            for record in self.records(columns, order):
                with suppress(*_MISSHAPEN):
                    if isinstance(record, Record) and _is_model_run(run := renamed(record.fields)):
                        traces.add(str(run.get("trace_id")))
            return traces

        cells, has_rows = CellFinder(columns), False
        for record in self.records(columns, order):
            if isinstance(record, RowNote):
                skipped.append(record)
                continue
            try:
                record = record._replace(fields=renamed(record.fields))
                _check_step_of_trace(record.fields, traces_with_calls)
                row = _row(record, cells)
            except _Unusable as why:
                skipped.append(RowNote(record.where, str(why)))
            except _MISSHAPEN:
                skipped.append(RowNote(record.where, "Its request or reply has an unknown shape."))
            else:
                has_rows = True
                yield row
        if not has_rows:
            lack = "no row can be used." if skipped else "no row has a question."
            raise SettingError(" ".join([f"{self.path}: {lack}", *listed(skipped)]))


class CellFinder:
    """Finds a record's values by column. Most records of a file have the same names."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}

    def names(self, fields: Mapping[str, Any]) -> dict[str, str]:
        """By column: what this record calls it."""
        names = tuple(fields)
        if names not in self._layouts:
            self._layouts[names] = {c: names[at] for c, at in places(names, self._columns).items()}
        return self._layouts[names]

    def texts(self, fields: Mapping[str, Any], *unwanted: str) -> dict[str, str]:
        """By column: its value as trimmed text, unless that is empty."""
        wanted = (pair for pair in self.names(fields).items() if pair[0] not in unwanted)
        return {column: text for column, name in wanted if (text := _as_text(fields[name]))}


def listed(notes: Iterable[RowNote], title: str = "Skipped") -> list[str]:
    """A line for each reason, with the rows that it applies to."""
    by_reason = defaultdict(list)
    for where, why in notes:
        by_reason[why].append(where)
    lines = []
    for why, rows in by_reason.items():
        more = f" and {len(rows) - _PLACES_SHOWN:,} more" if len(rows) > _PLACES_SHOWN else ""
        lines.append(f"{title}: {', '.join(rows[:_PLACES_SHOWN])}{more}. {why}")
    return lines


def _is_model_run(fields: Mapping[str, Any]) -> bool:
    return bool(_MODEL_RUN.fullmatch(str(fields.get("run_type")).lower()))


def _check_step_of_trace(
    fields: Mapping[str, Any], traces_with_calls: Callable[[], set[str]]
) -> None:
    """Refuses a run or a span that is only a step of a request.

    A trace's model calls count, or else its outermost chain or agent.
    """
    if "run_type" not in fields:
        return
    if not _is_model_run(fields):
        is_outer = str(fields["run_type"]).lower() in _OUTER_RUNS and not fields.get(
            "parent_run_id"
        )
        trace = fields.get("trace_id")
        if not is_outer or (trace and str(trace) in traces_with_calls()):
            raise _Unusable("It is a step of a trace, and no call to a model.")
    if not field(fields, *QUESTION, "messages"):
        raise _Unusable("Its messages were not recorded.")


def _row(record: Record, cells: CellFinder) -> Row:
    fields = record.fields
    nested = any(isinstance(v, dict | list) or str(v)[:1] in ("{", "[") for v in fields.values())
    call = find_call(fields) if nested or "instructions" in fields else None
    if call or "run_type" in fields or "call_type" in fields:
        _check_success(fields)
    if call:
        questions, answer = call.said_by("user")[-1:], _answer(call.reply, structured=True)
    else:
        fields, structured = _with_inputs(fields, cells)
        names = cells.names(fields)
        questions = _questions(fields, names)
        answer = _answer(fields.get(names.get("answer", "")), structured)
    # Text copied from a web page has no-break spaces, which no user will type.
    questions = [text for each in questions if (text := _as_text(each).replace("\xa0", " "))]
    if not questions:
        raise _Unusable("It has no question.")
    if questions == ["redacted-by-litellm"]:
        raise _Unusable("Its messages were redacted.")
    others = cells.texts(fields, "question", "answer", "input")
    call = call or _implied_call(questions[0], others)
    reply = answer if isinstance(answer, ModelReply) else None
    said = _as_text(reply.content if reply else answer) or None
    if any(map(_FORMULA_ERROR.fullmatch, [*questions, said or "", *others.values()])):
        raise _Unusable("A cell holds a formula's error, such as #N/A.")
    if "article" in fields and "answer" in fields and not said:
        raise _Unusable("It has no answer, so it may be a passage and no question.")
    if str(fields.get("draft")).lower() == "true" or fields.get("state") == "draft":
        raise _Unusable("It is a draft.")
    texts = [
        *questions,
        said or "",
        *([call.system, *call.said_by("user", "assistant")] if call else ()),
    ]
    is_cut = any(map(_CUT.search, texts))
    return Row(record.line, record.where, questions, said, others, call, reply, is_cut)


def _check_success(fields: Mapping[str, Any]) -> None:
    status = str(field(fields, "status", "status code")).lower()
    # A span's status is 2 for an error.
    if field(fields, "error", "error str") or re.search(r"^(?:fail|[45]|2$)|error", status):
        raise _Unusable("The logged call failed.")
    if "embedding" in str(field(fields, "call type")):
        raise _Unusable("It asks for an embedding, not for an answer.")


def _with_inputs(fields: dict[str, Any], cells: CellFinder) -> tuple[dict[str, Any], bool]:
    """Brings up the fields of a nested request, as in {"inputs": {"question": ...}}."""
    name = cells.names(fields).get("question", "")
    inputs = parsed(fields.get(name))
    if not isinstance(inputs, dict) or "role" in inputs:
        return fields, False
    if "embeddings" in str(field(fields, "url")):
        raise _Unusable("It asks for an embedding, not for an answer.")
    if "question" not in cells.names(inputs):
        if not isinstance(fields[name], dict) and "run_type" not in fields:
            return fields, False  # the question is this very text
        inputs = {"question": _only_text(inputs, "question")} if inputs else {}
    return {key: value for key, value in fields.items() if key != name} | inputs, True


def _only_text(value: dict[str, Any] | list[Any], what: str) -> str:
    """The one text in a JSON value, whatever its field is called."""
    match list(value.values() if isinstance(value, dict) else value):
        case [str(text)]:
            return text
    raise _Unusable(f"Its {what} is JSON of an unknown shape.")


def _questions(fields: Mapping[str, Any], names: dict[str, str]) -> list[Any]:
    name = names.get("question", "")
    given = fields.get(name)
    value = parsed(given)
    if isinstance(value, list) and all(type(wording) in (str, int) for wording in value):
        return value if value is given or all(type(w) is str for w in value) else [given]
    if isinstance(value, list | dict):
        from_user = not isinstance(value, dict) or value.get("role") == "user"
        given = (text_of(value) if from_user else None) or (given if value is not given else None)
        if given is None:
            raise _Unusable("Its question is JSON of an unknown shape.")
    elif header_key(name) == "body" and "answer" not in names:
        raise _Unusable("It has a body, but neither a title nor a question.")
    # Alpaca's rows split one prompt into an instruction and its input.
    if header_key(name) in ("instruction", "prompt") and "input" in names:
        return [f"{_as_text(given)}\n{_as_text(fields[names['input']])}"]
    return [given]


def _answer(given: object, structured: bool) -> ModelReply | str:
    """Reads a cell as a model's reply or as text.

    Text that merely looks like JSON stays as it is, unless the row is `structured`.
    """
    value = parsed(given)
    is_only_text = value is not given and not (structured or is_api_reply(value))
    if is_only_text or not isinstance(value, dict | list):
        return _as_text(given)
    if reply := model_reply(value):
        return reply
    if isinstance(value, dict) and (inner := field(value, *ANSWER, "result")):
        return _answer(inner, structured=False)
    return _as_text(text_of(value) or (_only_text(value, "answer") if value else None))


def _implied_call(question: str, cells: dict[str, str]) -> ApiCall | None:
    """The chat request that a row's system prompt and earlier turns amount to, if any.

    An FAQ's own "system" or "history", such as "Windows 11" or "edited in May", is neither.
    """
    system, history = cells.get("system", ""), parsed(cells.get("history", ""))
    turns = [{"role": "system", "content": system}] if _PROSE.search(system) else []
    if messages := conversation(history):
        turns += messages
    elif isinstance(history, list):  # pairs of a question and its answer, or texts in turn
        texts = chain.from_iterable(x if isinstance(x, list) else [x] for x in history)
        turns += [{"role": r, "content": t} for r, t in zip(cycle(["user", "assistant"]), texts)]
    elif isinstance(history, str):
        turns += _transcript(history)
    if not turns:
        return None
    turns.append({"role": "user", "content": question})
    return ApiCall(CHAT, {}, {"model": cells.get("model", ""), "messages": turns})


def _transcript(text: str) -> list[dict[str, Any]]:
    """The turns of "User: ... Assistant: ...". A text with no speakers counts if it asks."""
    lead, *rest = _SPEAKER.split(text)
    turns = [("user", lead)] if rest or re.search("[?？]", lead) else []
    for user, said in zip(rest[::2], rest[1::2], strict=True):
        turns.append(("user" if user else "assistant", said))
    return [{"role": role, "content": said.strip()} for role, said in turns if said.strip()]


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = unicodedata.normalize("NFC", text)  # macOS may save an accent apart from its letter
    # JSON can spell half a surrogate pair, which no output can hold.
    return "" if value is None else text.encode(errors="replace").decode().replace("\0", "").strip()
