"""Reads the records of a spreadsheet's visible sheets."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from askonce.errors import SettingError
from askonce.files.columns import Columns, Record, RowNote
from askonce.files.tables import HEADER_WITHIN, Header, NoHeaderError, best_header, records_under
from askonce.files.text import MOST_BYTES

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(
    data: bytes, columns: Columns, order: Sequence[str]
) -> Iterator[Record | RowNote]:
    """Reads the records of each visible sheet.

    A sheet with no header is noted and left out, unless it is the only one.
    """
    sheets = _sheets(data)
    for name, rows in sheets.items():
        numbered = list(enumerate(rows, 1))
        header = best_header((Header(*row) for row in numbered[:HEADER_WITHIN]), columns)
        if order:
            header = Header(0, order)
        elif header is None and len(sheets) == 1:
            if len(rows[0]) > 1:
                raise NoHeaderError(columns, ",".join(next(filter(any, rows))))
            header = Header(0, ["question"])
        if header is None:
            yield RowNote(f"sheet {name}", f"No header row names the {next(iter(columns))} column.")
        else:
            unit = "row" if len(sheets) == 1 else f"sheet {name} row"
            yield from records_under(header, numbered[header.line :], columns, unit)


def _sheets(data: bytes) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    file, merges = io.BytesIO(data), True
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                merges = "content.xml" not in archive.namelist()  # OpenDocument's can't be read
                if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                    raise SettingError("it unpacks to more than 1 GiB; split it")
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            read = partial(book.get_sheet_by_name, load_merged_cells=merges)
            sheets = {name: _rows(read(name)) for name in shown}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise SettingError(f"it can't be opened as a workbook ({error}); save it again") from None
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _rows(sheet: "CalamineSheet") -> list[list[str]]:
    """A sheet's rows.

    Each row of a merged cell gets its text, as when several questions share one answer.
    """
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)
