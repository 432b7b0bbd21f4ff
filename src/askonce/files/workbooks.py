"""Reads the records of a spreadsheet's visible sheets."""

import io
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress

from askonce.errors import SettingError
from askonce.files.columns import Columns, Record, RowNote
from askonce.files.tables import HEADER_WITHIN, Header, NoHeaderError, best_header, records_under
from askonce.files.text import MOST_BYTES, TOO_LARGE

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(
    data: bytes, columns: Columns, order: Sequence[str]
) -> Iterator[Record | RowNote]:
    """Reads the records of each visible sheet.

    A sheet with no header is noted and left out, unless it is the only one.
    """
    sheets = _sheets(data)
    for name, rows in sheets.items():
        header = best_header((Header(*row) for row in rows[:HEADER_WITHIN]), columns)
        if order:
            header = Header(0, order)
        elif header is None and len(sheets) == 1:
            if len(rows[0][1]) > 1:
                raise NoHeaderError(columns, ",".join(rows[0][1]))
            header = Header(0, ["question"])
        if header is None:
            yield RowNote(f"sheet {name}", f"No header row names the {next(iter(columns))} column.")
        else:
            unit = "row" if len(sheets) == 1 else f"sheet {name} row"
            below = (row for row in rows if row[0] > header.line)
            yield from records_under(header, below, columns, unit)


def _sheets(data: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    from askonce.files import workbook_cells

    options = ["--merges"]
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
        options *= "content.xml" not in archive.namelist()  # OpenDocument's can't be read
        if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
            raise SettingError(TOO_LARGE)
    command = [sys.executable, "-P", workbook_cells.__file__, *options]
    done = subprocess.run(command, input=data, capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode and re.search("memory|cell limit", said, re.IGNORECASE):
        raise SettingError(
            "its cells take too much memory, as with a stray cell far from the table or a long "
            "text in very many cells; delete those, or save it as CSV"
        )
    if done.returncode:
        why = said.rpartition("\n")[2]
        raise SettingError(f"it can't be opened as a workbook ({why}); save it again")
    sheets: dict[str, list[tuple[int, list[str]]]] = json.loads(done.stdout)
    return sheets
