"""Reads the records of a table: CSV, TSV or plain lines.

A header is the row, among the first few, that names the most of the wanted columns. Its separator
is the file's, and what stands above it is a title. A file with no header is plain lines, unless it
looks like a table: then its columns would be a guess, so the user is asked to name them.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from askonce.errors import SettingError
from askonce.files.columns import Columns, Record, RowNote, header_key, places, quoted
from askonce.files.exports import export_of, named_columns
from askonce.files.text import MOST_BYTES, Content

HEADER_WITHIN = 30  # lines
_SEPARATORS = "\t,;|"
_LINES_SAMPLED = 200
# How to tell, from its first lines, that a file with no header is not one question a line.
_NOT_PLAIN = {
    "HTML or XML": r"\A\s*<[a-z!][^\n]*>(?s:.*)</\w+>\s*$",
    "YAML": r"^(?:- )?[\w-]+:.*\n(?: +|- )(?:- )?[\w-]+:(?: |$)",
    "Markdown whose name does not end in .md": r"^#{2,6} \S",
    "text with lines for questions and answers": r"^\W{0,4}(?:A|Answer|答案?|回答)\d{0,3}[:：]",
}


def unread(what: str) -> SettingError:
    return SettingError(f"it is {what}, which can't be read; save its questions as CSV or JSON")


class NoHeaderError(SettingError):
    """The file is a table, but its columns are unknown."""

    def __init__(self, columns: Columns, first_row: str) -> None:
        super().__init__(
            f"no header row names the {next(iter(columns))} column (the first row is "
            f"{quoted(first_row)}); add one, such as {','.join(list(columns)[:2])}"
        )


class Header(NamedTuple):
    """The row that names a table's columns."""

    line: int
    names: Sequence[str]
    separator: str = ","


def best_header(rows: Iterable[Header], columns: Columns) -> Header | None:
    """The first row that names the first column and the most others: a title may name one."""
    named = ((row, named_columns(row.names, columns)) for row in rows)
    headers = [(len(found), row) for row, found in named if next(iter(columns)) in found]
    return max(headers, key=lambda pair: pair[0])[1] if headers else None


def has_header(text: str, columns: Columns) -> bool:
    """Whether one of the first lines names several columns."""
    header = best_header(_splits(text.splitlines()), columns)
    return header is not None and len(named_columns(header.names, columns)) > 1


def records_under(
    header: Header, rows: Iterable[tuple[int, Sequence[str]]], columns: Columns, unit: str = "line"
) -> Iterator[Record | RowNote]:
    """Names each row's cells. Empty rows, rows of dashes and repeated headers hold no data."""
    keys = list(map(header_key, header.names))
    for place in places(header.names, columns).values():
        if keys.count(keys[place]) > 1:
            raise SettingError(f"two columns are named {header.names[place]!r}; rename one")
    width = max(place for place, key in enumerate(keys, 1) if key or place == 1)
    export = export_of(tuple(header.names))
    is_counted = unit == "line" and not (export and export.is_ragged)
    fewest = width if header.line else 0  # with no header, the first row sets it
    for line, cells in rows:
        if is_counted and (extra := [cell for cell in cells[width:] if cell.strip()]):
            raise SettingError(
                f"line {line} has more cells than the header ({quoted(extra[0])}); "
                f"put quotes around a cell that holds {header.separator!r}"
            )
        repeats_header = all(header_key(c) == key for c, key in zip(cells, keys, strict=False))
        if not any(cell.strip("-:| \t\r\n") for cell in cells) or (
            repeats_header and len(cells) >= width
        ):
            continue
        fewest = fewest or min(width, len(cells))
        if is_counted and len(cells) < fewest:
            why = f"It has too few cells; put a {header.separator!r} for each that is empty."
            yield RowNote(f"line {line}", why)
        else:
            fields = dict(zip(header.names, map(str.strip, cells), strict=False))
            yield Record(line, f"{unit} {line}", fields)


def read_table(
    content: Content, columns: Columns, order: Sequence[str]
) -> Iterator[Record | RowNote]:
    """Reads a table's records. `order` names the columns of a file with no header."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    lines = [line[:100_000] for line in islice(content.lines(), _LINES_SAMPLED)]
    suffix, separator = content.suffix, _common_separator(lines, content.suffix)
    header = Header(0, order, separator or ",") if order else best_header(_splits(lines), columns)
    if header and (order or _heads_a_table(header, lines, columns, separator, suffix)):
        return records_under(header, _cells(content, header.separator, header.line), columns)
    sample = "\n".join(line[:200].rstrip() for line in lines if line.strip())
    for what, pattern in _NOT_PLAIN.items() if suffix not in (".csv", ".tsv") else ():
        if re.search(pattern, sample, re.MULTILINE):
            raise unread(what)
    if separator:
        raise NoHeaderError(columns, next(line.strip() for line in lines if line.strip()))
    # Among plain lines, "question" further down is a question.
    alone = header and len(header.names) == 1 and (suffix == ".csv" or _is_first(header, lines))
    above = header.line if header and alone else 0
    rows: Iterable[tuple[int, str]] = islice(enumerate(content.lines(), 1), above, None)
    if suffix == ".csv":
        rows = ((line, ",".join(cells).strip(", ")) for line, cells in _cells(content, ",", above))
    return (
        RowNote(f"line {n}", "It is a heading or a comment.")
        if row.startswith("# ")
        else Record(n, f"line {n}", {"question": row})
        for n, row in rows
        if row.strip()
    )


def _is_first(header: Header, lines: list[str]) -> bool:
    return not "".join(lines[: header.line - 1]).strip()


def _splits(lines: list[str]) -> Iterator[Header]:
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in _SEPARATORS:
            reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
            yield Header(number, next(reader), separator)


def _heads_a_table(
    header: Header, lines: list[str], columns: Columns, separator: str | None, suffix: str
) -> bool:
    """Whether a row is really a header.

    One known name may be chance: a cell of a table with no header, or a word of a question.
    """
    if len(named_columns(header.names, columns)) > 1:
        return True
    if len(header.names) == 1 or any(n.rstrip().endswith(("?", "？", "。")) for n in header.names):
        return False
    above = csv.reader(lines[: header.line - 1], delimiter=header.separator)
    return (suffix in (".csv", ".tsv") or separator is not None) and not any(
        len(cells) == len(header.names) and all(cells) for cells in above
    )


def _common_separator(lines: list[str], suffix: str) -> str | None:
    """The separator that cuts most of the first rows into equally many cells."""
    lines = [line for line in lines if line.strip()]
    for separator in _SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator))
        widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row[1:]))
        # Prose has commas too, but with a space after them.
        prose = suffix != ".csv" and separator != "\t" and f"{separator} " in "".join(lines[:1])
        if widths and not prose and 4 * max(widths.values()) > 3 * len(rows):
            return separator
    return None


def _cells(content: Content, separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    lines = _tidied(content, above)
    if separator == "\t" and _is_unquoted_tsv(_tidied(content, above)):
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


def _tidied(content: Content, above: int) -> Iterator[str]:
    """The lines below the header, with one kind of line break and no space after a last quote."""
    for line in islice(content.lines(), above, None):
        yield line.rstrip("\r\n " if line.rstrip().endswith('"') else "\r\n") + "\n"


def _is_unquoted_tsv(lines: Iterable[str]) -> bool:
    """Whether a quotation mark in this TSV is plain text.

    Spreadsheets quote cells as in CSV. Scripts don't, and then every line is a whole row.
    """
    widths, has_bare_quote = set(), False
    for line in filter(str.strip, lines):
        widths.add(len(cells := line.rstrip("\n").split("\t")))
        opened = (cell for cell in cells if cell.startswith('"'))
        has_bare_quote |= not all(re.fullmatch(r'"[^"]*+(?:""[^"]*+)*+"', c) for c in opened)
    return len(widths) == 1 and has_bare_quote
