"""Tells what format a file is in, and gives it to that format's reader or refuses it by name."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from askonce.errors import SettingError
from askonce.files import json_records, markdown, tables, workbooks
from askonce.files.columns import Columns, Record, RowNote
from askonce.files.text import MOST_BYTES, TOO_LARGE, Content

# Formats that are not read: their suffixes, and how their content starts.
_OTHERS = {
    "a PDF": (".pdf", rb"%PDF-"),
    "a word processor's document": (".doc .docx .odt .rtf", rb"\{\\rtf"),
    "a ZIP archive": (".zip", rb"PK\x03\x04"),
    "an archive other than gzip": (".tar .tgz .7z .rar", rb"BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd"),
    "a database": (".db .sqlite .sql", rb"SQLite format"),
    "an Arrow file": (".arrow .feather", rb"ARROW1"),
    "HTML": (".html .htm", rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)"),
    "XML": (".xml", rb"(\xef\xbb\xbf)?\s*<\?xml"),
    "YAML": (".yaml .yml", rb"%YAML"),
    "a settings file": (".toml .ini", rb"(?!)"),
    "markup other than Markdown": (".rst .adoc .org .tex", rb"(?!)"),
}
_HEAD = 2**16
_ROWS_IN_A_BATCH = 64


def read_records(
    content: Content, columns: Columns, order: Sequence[str]
) -> Iterator[Record | RowNote]:
    """The file's records, and a note for each part that has none."""
    start, suffix = content.head(100), content.suffix
    for name, (suffixes, signature) in _OTHERS.items():
        is_packed_workbook = suffix in workbooks.SUFFIXES and start.startswith(b"PK")
        if suffix in suffixes.split() or (re.match(signature, start) and not is_packed_workbook):
            raise tables.unread(name)
    if suffix in workbooks.SUFFIXES:
        return workbooks.read_workbook(content.head(-1), columns, order)
    if suffix == ".parquet" or start.startswith(b"PAR1\x15"):
        return _read_parquet(content)
    with content.text() as text:
        head = text.read(_HEAD)
    if suffix in json_records.SUFFIXES or json_records.looks_like_json(head):
        return json_records.read_json(content, columns)
    if not order and markdown.is_an_faq(head, suffix, columns):
        return markdown.read_markdown("".join(content.lines()))
    return tables.read_table(content, columns, order)


def _read_parquet(content: Content) -> Iterator[Record]:
    try:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise SettingError("Parquet needs the extra 'parquet': pip install pyarrow") from None
    try:
        with content.binary() as data, ParquetFile(data, coerce_int96_timestamp_unit="us") as file:
            schema = pa.schema(map(_plain_column, file.schema_arrow))

            def batches() -> Iterator[Any]:
                return (b.cast(schema, safe=False) for b in file.iter_batches(_ROWS_IN_A_BATCH))

            # Repeated values take next to no room in the file, so its size says little.
            sizes = accumulate((b.nbytes for b in batches()), initial=64 * file.metadata.num_rows)
            if any(size > MOST_BYTES for size in sizes):
                raise SettingError(TOO_LARGE)
            rows = (row for batch in batches() for row in batch.to_pylist(maps_as_pydicts="lossy"))
            for number, row in enumerate(rows, 1):
                fields = json.loads(json.dumps(row, default=_text), parse_constant=_nothing)
                yield Record(number, f"row {number}", fields)
    except (pa.ArrowException, OSError) as error:
        raise SettingError(f"it can't be opened as Parquet ({error}); save it again") from None


def _plain_column(column: Any) -> Any:
    """With repeated values spelt out, and without the nanoseconds that Python's times lack."""
    import pyarrow as pa

    if pa.types.is_timestamp(column.type):
        return column.with_type(pa.timestamp("us", column.type.tz))
    return (
        column.with_type(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    )


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _nothing(_: str) -> None:
    """A data frame writes NaN for an empty cell."""
