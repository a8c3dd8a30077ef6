"""A spreadsheet's first table, as columns of text."""

import re
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from .files import UNPACKING_ERRORS, open_zip
from .headers import HEAD_ROWS, column_names, find_header, without_filler

MOST_SHEET_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>(?!</)')


def _cell_text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else str(cell)


def _check_size(path: Path) -> None:
    """A sheet is read as a full rectangle, so one stray cell in a far corner would fill the memory.

    The size that a sheet declares is optional, and counts cells that are only formatted.
    """
    with open_zip(path) as archive:
        for name in archive.namelist():
            if cells := "worksheets/" in name and _FILLED_CELL.findall(archive.read(name)):
                letters, rows = map(set, zip(*cells, strict=True))
                last, height = max(letters, key=lambda each: (len(each), each)), max(map(int, rows))
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
                if width * height > MOST_SHEET_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches cell {last.decode()}{height}, past the limit of "
                        f"{MOST_SHEET_CELLS:,} cells. Delete unused cells, or save it as CSV."
                    )


def read_workbook(path: Path) -> pa.Table:
    from python_calamine import CalamineError, CalamineWorkbook

    rows: list[list[Any]] = []
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
            for title in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
                rows = rows or sheet.to_python()
                if sheet.height > 1 and sheet.width > 1:  # the first sheet that is more than a cover note
                    rows = sheet.to_python()
                    break
    except (CalamineError, *UNPACKING_ERRORS) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again.") from error
    cells = [[_cell_text(cell) for cell in row] for row in rows]
    place, first = find_header(cells[:HEAD_ROWS], path)
    columns = [pa.array(column[first - place :], pa.string()) for column in zip(*cells[place:], strict=True)]
    return without_filler(pa.table(columns, names=column_names(cells[place], path)), cells[place])
