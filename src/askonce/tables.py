"""Reads users' tables: CSV, TSV, JSON Lines or plain lines.

A header is the first row, among the first few, that names the wanted columns. Its separator is the
file's, and what stands above it is a title. A file with no header is plain lines, unless it looks
like a table: then its columns would be a guess, so the user is asked to name them.
"""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from askonce.admission.privacy import holds_personal_data
from askonce.errors import SettingError

# By column: the headers that stand for it, the likeliest first.
Columns: TypeAlias = Mapping[str, Sequence[str]]

QUESTION = (
    *("question", "query", "prompt", "user query", "user question", "user message", "utterance"),
    *("input", "instruction", "request", "message", "text", "q"),
    *("问题", "用户问题", "标准问题", "标准问", "提问", "问句", "查询", "输入", "問題"),
)
ANSWER = (
    *("answer", "response", "reply", "completion", "output", "assistant", "a"),
    *("答案", "标准答案", "回答", "回复", "输出", "回覆"),
)

_MOST_BYTES = 2**30
_HEADER_WITHIN = 30  # lines
_SEPARATORS = "\t,;|"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NOTE_IN_HEADER = re.compile(r"\(.{0,40}\)$")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class NoHeaderError(SettingError):
    """The file is a table, but its columns are unknown."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column, trimmed, without the empty ones


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_table(
    path: Path, columns: Columns, required: Sequence[str] = ("question",), order: Sequence[str] = ()
) -> list[Row]:
    """The rows that have the first required column. Every failure is a `SettingError`.

    `order` names the columns of a file with no header. JSON values that are not text come as JSON.
    """
    text = _text(path)
    try:
        if path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
            rows = list(_json_rows(text, columns, required))
        else:
            rows = list(_separated_rows(text, path.suffix.lower(), columns, required, order))
        rows = [row for row in rows if required[0] in row.cells]
        if not rows:
            raise SettingError(f"no row has a {required[0]}")
    except SettingError as error:
        raise type(error)(f"{path}: {error}") from None
    return rows


def columns_in(path: Path, columns: Columns) -> set[str]:
    """Which of the columns the start of the file names, to tell one kind of table from another."""
    text = _text(path)
    if re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return set(_places(re.findall(r'"([^"\n]{1,40})"\s*:', text[:100_000]), columns))
    header = _find_header(text, columns, ())
    return set(_places(header.names, columns)) if header else set()


def quoted(value: str) -> str:
    """A value as an error message may show it."""
    return "(personal data)" if holds_personal_data(value[:1000]) else repr(value[:60])


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = b"" if path.stat().st_size > _MOST_BYTES else file.read(_MOST_BYTES + 1)
    if max(len(data), path.stat().st_size) > _MOST_BYTES:
        raise SettingError(f"{path} is larger than 1 GiB; split it")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise SettingError(f"{path} holds NUL bytes, so it is not text; save it as CSV in UTF-8")
    if text.startswith("```") and text.rstrip().endswith("\n```"):  # copied from a chat
        return text[text.index("\n") : text.rindex("```")]
    return text


def _lines(text: str) -> Iterator[str]:
    """With their endings. `str.splitlines` would also cut at characters that a cell may hold."""
    return (match[0] for match in _LINE.finditer(text))


def _key(header: str) -> str:
    plain = _NOTE_IN_HEADER.sub("", unicodedata.normalize("NFKC", header[:200]).strip())
    return re.sub(r"[\s_\-:*#\"\ufeff]", "", plain.casefold()).removesuffix("s")


def _places(names: Sequence[str], columns: Columns) -> dict[str, int]:
    keys = list(map(_key, names))
    places = {}
    for column, headers in columns.items():
        if found := [key for key in map(_key, headers) if key in keys]:
            places[column] = keys.index(found[0])
    return places


def _find_header(text: str, columns: Columns, required: Sequence[str]) -> _Header | None:
    """The row that names the most columns: a title may happen to name one."""
    best, most = None, 0
    for number, line in enumerate(islice(_lines(text), _HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            named = _places(names, columns).keys()
            if len(named) > most and named >= set(required):
                best, most = _Header(number, separator, names), len(named)
    return best


def _separated_rows(
    text: str, suffix: str, columns: Columns, required: Sequence[str], order: Sequence[str]
) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_BYTES))
    header = _find_header(text, columns, required)
    if order:
        names = [columns[name][0] if name in columns else name for name in order]
        if lacking := set(required) - _places(names, columns).keys():
            raise SettingError(f"the columns given lack {', '.join(sorted(lacking))}")
        return _cells(text, _Header(0, _common_separator(text, suffix) or ",", names), columns)
    separator = _common_separator(text, suffix)
    if header and len(header.names) > 1 and _heads_a_table(header, text, columns, suffix):
        return _cells(text, header, columns)
    if separator or len(required) > 1:
        first = next((line.strip() for line in _lines(text) if line.strip()), "")
        raise NoHeaderError(
            f"no header row names the {' and '.join(required)} column (the first row is "
            f"{quoted(first)}); add one, such as {','.join(list(columns)[:3])}"
        )
    # Among plain lines, "question" further down is a question.
    alone = header is not None and len(header.names) == 1
    above = header.line if header and alone and (header.line == 1 or suffix == ".csv") else 0
    return _plain_rows(text, required[0], above, as_csv=suffix == ".csv")


def _heads_a_table(header: _Header, text: str, columns: Columns, suffix: str) -> bool:
    """One known name may be chance: a cell of a table with no header, or a word of a question."""
    if len(_places(header.names, columns)) > 1:
        return True
    if any(name.rstrip().endswith(("?", "？", "。")) for name in header.names):
        return False
    above = csv.reader(islice(_lines(text), header.line - 1), delimiter=header.separator)
    return (suffix in (".csv", ".tsv") or _common_separator(text, suffix) is not None) and not any(
        len(cells) == len(header.names) and all(cells) for cells in above
    )


def _common_separator(text: str, suffix: str) -> str | None:
    """The separator that cuts most of the first rows into equally many cells."""
    lines = [line[:100_000] for line in islice(_lines(text), 200) if line.strip()]
    for separator in _SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator))
        widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row[1:]))
        # Prose has commas too, but with a space after them.
        prose = suffix != ".csv" and separator != "\t" and f"{separator} " in "".join(lines[:1])
        if widths and not prose and 4 * max(widths.values()) > 3 * len(rows):
            return separator
    return None


def _plain_rows(text: str, column: str, above: int, as_csv: bool) -> Iterator[Row]:
    if as_csv:
        for line, cells in _records(text, ",", above):
            yield _row(line, {column: ",".join(cells).strip(", ")})
    else:
        for line, content in islice(enumerate(_lines(text), 1), above, None):
            yield _row(line, {column: content})


def _records(text: str, separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    lines = [line.rstrip("\r\n") + "\n" for line in islice(_lines(text), above, None)]
    lines = [line.rstrip(" \n") + "\n" if line.rstrip().endswith('"') else line for line in lines]
    if separator == "\t" and _is_unquoted_tsv(lines):
        reader = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    else:
        reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise SettingError(
            f"line {line} can't be read ({error}); put the cell in quotes and double those in it"
        ) from None


def _is_unquoted_tsv(lines: list[str]) -> bool:
    """Spreadsheets quote cells as in CSV. Scripts don't, and then every line is a whole row."""
    return len({line.count("\t") for line in lines if line.strip()}) == 1 and not all(
        re.fullmatch(r'"[^"]*+(?:""[^"]*+)*+"', cell)
        for line in lines
        for cell in line.rstrip("\n").split("\t")
        if cell.startswith('"')
    )


def _cells(text: str, header: _Header, columns: Columns) -> Iterator[Row]:
    places, keys = _places(header.names, columns), list(map(_key, header.names))
    for place in places.values():
        if keys.count(keys[place]) > 1:
            raise SettingError(f"two columns are named {header.names[place]!r}; rename one")
    width = max(place for place, key in enumerate(keys, 1) if key or place == 1)
    for line, cells in _records(text, header.separator, header.line):
        if extra := [cell for cell in cells[width:] if cell.strip()]:
            raise SettingError(
                f"line {line} has more cells than the header ({quoted(extra[0])}); "
                f"put quotes around a cell that holds {header.separator!r}"
            )
        repeats_header = cells and _key(cells[0]) == keys[0] and list(map(_key, cells)) == keys
        if not repeats_header:
            yield _row(line, {name: cells[at] for name, at in places.items() if at < len(cells)})


def _json_rows(text: str, columns: Columns, required: Sequence[str]) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for line, record in _json_values(text):
        fields = {columns[required[0]][0]: record} if isinstance(record, str) else record
        names = tuple(fields) if isinstance(fields, dict) else ()
        if names not in layouts:
            layouts[names] = _places(names, columns)
        if not isinstance(fields, dict) or required[0] not in layouts[names]:
            raise SettingError(
                f"line {line} is not an object with a {required[0]!r} field; give one such object "
                "a line, or a list of them with nothing around it"
            )
        yield _row(line, {name: as_text(fields[names[at]]) for name, at in layouts[names].items()})


def _json_values(text: str) -> Iterator[tuple[int, object]]:
    """One value after another, however they are spread over lines. A list is its items."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s\ufeff,\[\]]*")
    line, start, end = 1, 0, 0
    while (space := gap.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too long"
            raise SettingError(f"line {line} is not valid JSON ({why}); fix or drop it") from None
        yield line, value


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # JSON can spell half a surrogate pair, which no output can hold.
    return "" if value is None else text.encode(errors="replace").decode()


def _row(line: int, cells: Mapping[str, str]) -> Row:
    return Row(line, {name: text for name, cell in cells.items() if (text := cell.strip())})
