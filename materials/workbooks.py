"""Reads the cells of an Excel workbook as text."""

import io
from collections.abc import Iterator
from typing import Any

from .errors import InputError, MatclipError
from .uploads import check_field_count

LONGEST_CELL = 200


def read_sheets(data: bytes) -> list[list[list[str]]]:
    """For each sheet its rows, of which those with content have one length."""
    sheets, fields = [], 0
    try:
        for sheet in _worksheets(data):
            sheet.reset_dimensions()  # the stated ones may span every row and column
            rows = []
            for row in sheet.iter_rows(values_only=True):
                # Gaps count, since a tiny file can put its cells far apart.
                check_field_count(fields := fields + max(len(row), 1))
                rows.append(_texts(row))
            width = max(map(len, rows), default=0)
            check_field_count(fields := fields + sum(width - len(row) for row in rows if row))
            sheets.append([row and row + [""] * (width - len(row)) for row in rows])
    except MatclipError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise
        raise InputError(f"The workbook cannot be read: {error!s:.200}") from error
    return sheets or [[]]


def _worksheets(data: bytes) -> Iterator[Any]:
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    parts = [relation.target for _, relation in reader.parser.find_sheets()]
    if len(set(parts)) < len(parts):
        raise InputError("The workbook is damaged: two sheets share their content.")
    reader.read()
    yield from reader.wb.worksheets


def _texts(row: tuple[object, ...]) -> list[str]:
    cells = ["" if cell is None else str(cell)[:LONGEST_CELL].strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
