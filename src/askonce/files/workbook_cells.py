"""A script that reads a workbook from standard input, and prints its visible sheets as JSON.

Calamine holds a sheet's whole rectangle in memory, with a copy of each repeated text, and ends
the process if it can't. A tiny file can ask for terabytes. So this runs as a process of its own,
with a limit on its memory. It imports nothing of askonce, so that it starts at once.
"""

import io
import json
import sys
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

_LEAST_MEMORY, _MEMORY_PER_BYTE = 2**30, 50


def _rows(sheet: CalamineSheet, has_merges: bool) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, by number.

    Each row of a merged cell gets its text, as when several questions share one answer.
    """
    if sheet.start is None:
        return []
    cells: Iterable[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    width = (sheet.end or sheet.start)[1] + 1
    rows = {
        number: [""] * (width - len(row)) + list(map(_text, row))
        for number, row in enumerate(cells, 1)
        if row.count("") < len(row)
    }
    numbers = list(rows)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for number in numbers[bisect_right(numbers, top + 1) : bisect_right(numbers, bottom + 1)]:
            rows[number][left : left + 1] = rows.get(top + 1, rows[number])[left : left + 1]
    return list(rows.items())


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _limit_memory(size: int) -> None:
    if sys.platform == "linux":
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (size if now < 0 else min(size, now), most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    data, has_merges = sys.stdin.buffer.read(), "--merges" in sys.argv
    _limit_memory(_LEAST_MEMORY + _MEMORY_PER_BYTE * len(data))
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=has_merges), has_merges)
                for name in shown
            }
    except CalamineError as error:
        sys.exit(str(error))
    print(json.dumps({name: rows for name, rows in sheets.items() if rows}))
