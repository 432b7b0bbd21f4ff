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
from askonce.files.columns import Columns, Record, header_key, places, quoted
from askonce.files.text import MOST_BYTES

HEADER_WITHIN = 30  # lines
_SEPARATORS = "\t,;|"
# `str.splitlines` would also cut at characters that a cell may hold.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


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
    named = ((row, places(row.names, columns)) for row in rows)
    headers = [(len(found), row) for row, found in named if next(iter(columns)) in found]
    return max(headers, key=lambda pair: pair[0])[1] if headers else None


def records_under(
    header: Header, rows: Iterable[tuple[int, Sequence[str]]], columns: Columns, unit: str = "line"
) -> Iterator[Record]:
    """Names each row's cells. Empty rows, rows of dashes and repeated headers hold no data."""
    keys = list(map(header_key, header.names))
    for place in places(header.names, columns).values():
        if keys.count(keys[place]) > 1:
            raise SettingError(f"two columns are named {header.names[place]!r}; rename one")
    width = max(place for place, key in enumerate(keys, 1) if key or place == 1)
    for line, cells in rows:
        if unit == "line" and (extra := [cell for cell in cells[width:] if cell.strip()]):
            raise SettingError(
                f"line {line} has more cells than the header ({quoted(extra[0])}); "
                f"put quotes around a cell that holds {header.separator!r}"
            )
        repeats_header = all(header_key(c) == key for c, key in zip(cells, keys, strict=False))
        if any(cell.strip("-:| \t\r\n") for cell in cells) and not (
            repeats_header and len(cells) >= width
        ):
            fields = dict(zip(header.names, map(str.strip, cells), strict=False))
            yield Record(line, f"{unit} {line}", fields)


def read_table(text: str, suffix: str, columns: Columns, order: Sequence[str]) -> Iterator[Record]:
    """Reads a table's records. `order` names the columns of a file with no header."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    lines = _LINE.findall(text)
    separator = _common_separator(lines, suffix)
    header = Header(0, order, separator or ",") if order else best_header(_splits(lines), columns)
    if header and (order or _heads_a_table(header, lines, columns, separator, suffix)):
        return records_under(header, _cells(lines, header.separator, header.line), columns)
    if separator:
        raise NoHeaderError(columns, next(line.strip() for line in lines if line.strip()))
    # Among plain lines, "question" further down is a question.
    alone = header and len(header.names) == 1 and (suffix == ".csv" or _is_first(header, lines))
    above = header.line if header and alone else 0
    rows: Iterable[tuple[int, str]] = enumerate(lines[above:], above + 1)
    if suffix == ".csv":
        rows = ((line, ",".join(cells).strip(", ")) for line, cells in _cells(lines, ",", above))
    return (Record(n, f"line {n}", {"question": row}) for n, row in rows if row.strip())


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
    if len(places(header.names, columns)) > 1:
        return True
    if len(header.names) == 1 or any(n.rstrip().endswith(("?", "？", "。")) for n in header.names):
        return False
    above = csv.reader(lines[: header.line - 1], delimiter=header.separator)
    return (suffix in (".csv", ".tsv") or separator is not None) and not any(
        len(cells) == len(header.names) and all(cells) for cells in above
    )


def _common_separator(lines: list[str], suffix: str) -> str | None:
    """The separator that cuts most of the first rows into equally many cells."""
    lines = [line[:100_000] for line in lines[:200] if line.strip()]
    for separator in _SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator))
        widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row[1:]))
        # Prose has commas too, but with a space after them.
        prose = suffix != ".csv" and separator != "\t" and f"{separator} " in "".join(lines[:1])
        if widths and not prose and 4 * max(widths.values()) > 3 * len(rows):
            return separator
    return None


def _cells(lines: list[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    lines = [line.rstrip("\r\n") + "\n" for line in islice(lines, above, None)]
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
    """Whether a quotation mark in this TSV is plain text.

    Spreadsheets quote cells as in CSV. Scripts don't, and then every line is a whole row.
    """
    return len({line.count("\t") for line in lines if line.strip()}) == 1 and not all(
        re.fullmatch(r'"[^"]*+(?:""[^"]*+)*+"', cell)
        for line in lines
        for cell in line.rstrip("\n").split("\t")
        if cell.startswith('"')
    )
