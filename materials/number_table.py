"""Finds the table of numbers in a text file or a sheet, however its locale wrote it."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from .errors import InputError, LimitError
from .scan import MAX_POINTS
from .uploads import check_fields

SEPARATORS = ("\t", ";", "|", " ", ",")
COMMENT_MARKS = ("#", "!", "'", "*", "//", "%")
NUMBER = re.compile(
    r"[-+−]?(?:\d[\d.,'’ \u00a0\u202f]{0,30}(?<!,)|\.\d{1,30})(?:[eEdD][-+]?\d{1,3})?°?"
)
PLAIN = str.maketrans("−dD", "-ee", "'’ \u00a0\u202f°")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
DAMAGED_NUMBER = re.compile(
    rf"(?i:[-+]?(nan|inf\w*|n/?a|null|none))|{SHEET_ERROR.pattern}|[-?*]*"
    r"|.*\d[.,]\d.*|\W?\d+\W?|.* \d+"
)
NAME_WITH_UNIT = re.compile(r"(?:2[ -])?[^\s(\[,;]+(?: ?[(\[][^)\]]{0,40}[)\]])?")
FULL_WIDTH = {0xFF01 + n: 0x21 + n for n in range(94)} | {0x3000: 0x20}
SHORTEST_RUN = 3
MAX_COLUMNS = 1000
HEADER_LENGTH = 100_000


@dataclass(frozen=True, eq=False)
class NumberTable:
    values: np.ndarray  # (rows, columns)
    line_numbers: list[int]
    names: list[str]  # in lower case, empty where the file has none
    header: str  # the lines that are not data


def split_rows(text: str) -> list[list[str]]:
    text = text if text.isascii() else text.translate(FULL_WIDTH)
    check_fields(text.encode(errors="replace"))
    lines = text.splitlines()
    if len(lines) > 2 * MAX_POINTS:
        raise LimitError(f"The file has {len(lines)} lines; the limit is {MAX_POINTS} points.")
    filled = [line for line in lines if line.strip()]
    sample = filled[:: max(1, len(filled) // 60)]

    def numeric_rows(separator: str) -> int:
        return sum(_count_numbers(_split(line, separator)) >= 2 for line in sample)

    separator = max(SEPARATORS, key=numeric_rows)
    return [_split(line, separator) for line in lines]


def _split(line: str, separator: str) -> list[str]:
    line = line[:20_000]
    if '"' in line:
        line = " ".join(line.split()) if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    elif separator == " ":
        return line.split() if line.isascii() else re.findall(r"[^ \t]+", line)
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _count_numbers(cells: list[str]) -> int:
    return sum(1 for cell in cells if NUMBER.fullmatch(cell))


def find_table(rows: list[list[str]]) -> NumberTable:
    filled = [n for n, cells in enumerate(rows) if any(cells)]
    columns = _numeric_columns([rows[n] for n in filled[:: max(1, len(filled) // 200)]])
    pick, number = itemgetter(*columns), NUMBER.fullmatch
    flags = [
        len(rows[n]) > columns[-1] and all(map(number, pick(rows[n]))) and not _is_comment(rows[n])
        for n in filled
    ]
    # A header line can happen to hold two numbers. The table starts where several rows do.
    start = max(bytes(flags).find(b"\x01" * min(SHORTEST_RUN, sum(flags))), 0)
    data = [n for n, flag in zip(filled[start:], flags[start:], strict=True) if flag]
    for place in range(max(start - 1, 0), len(filled)):
        n, cells = filled[place], rows[filled[place]]
        if flags[place] and len(cells) == columns[-1] + 1:
            continue
        suspect = n < data[-1] or n == filled[-1]
        if (
            _splits_thousands(cells, columns[-1])
            if flags[place]
            else suspect and _is_broken(cells, columns)
        ):
            raise InputError(
                f"Line {n + 1} has a missing or unreadable value: {' '.join(cells)[:60]!r}"
            )
    if _is_numbering(rows[data[0]]):
        data = data[1:] or data
    kept = set(data)
    above = [rows[n] for n in filled[max(start - 3, 0) : start]]
    return NumberTable(
        to_numbers([[rows[n][place] for n in data] for place in columns], data),
        [n + 1 for n in data],
        _column_names(above, columns, len(rows[data[0]])),
        "\n".join(" ".join(rows[n]) for n in filled if n not in kept)[:HEADER_LENGTH],
    )


def _numeric_columns(sample: list[list[str]]) -> tuple[int, ...]:
    layouts = Counter(
        tuple(place for place, cell in enumerate(cells) if NUMBER.fullmatch(cell))
        for cells in sample
        if not _is_comment(cells)
    )
    columns = next((layout for layout, _ in layouts.most_common() if len(layout) >= 2), None)
    if not columns or layouts[columns] < 0.1 * layouts.total():
        raise InputError("The file is no known pattern format, and has no two columns of numbers.")
    if len(columns) > MAX_COLUMNS:
        raise LimitError(f"The file has more than {MAX_COLUMNS} columns.")
    return columns


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(COMMENT_MARKS) and not SHEET_ERROR.fullmatch(cells[0])


def _is_numbering(cells: list[str]) -> bool:
    """pandas heads the columns of an unnamed frame 0, 1 and so on."""
    names = [cell for cell in cells if cell]
    return len(names) > 1 and names == [str(n) for n in range(len(names))]


def _splits_thousands(cells: list[str], last: int) -> bool:
    """As in 15.02,1,234, where the separator also groups digits."""
    return bool(re.fullmatch(r"\d{1,3} \d{3}([.,]\d+)?", f"{cells[last]} {cells[last + 1]}"))


def _is_broken(cells: list[str], columns: tuple[int, ...]) -> bool:
    """A data row with a hole in it, as opposed to a heading or a line such as "Points 3001"."""
    present = [cells[place] for place in columns if place < len(cells)]
    if _is_comment(cells) or _is_numbering(cells) or not _count_numbers(present):
        return False
    if len(cells) == 1:
        return not cells[0].isdecimal()  # a count of points may stand alone
    odd = [cell for cell in present if not NUMBER.fullmatch(cell)]
    return len(cells) <= columns[-1] + 1 and all(map(DAMAGED_NUMBER.fullmatch, odd))


def _column_names(above: list[list[str]], columns: tuple[int, ...], width: int) -> list[str]:
    """From the lines just above the data. Units may stand on a line of their own."""
    names = [""] * len(columns)
    for cells in reversed(above):
        cells = [cells[0].lstrip("#!'*/% "), *cells[1:]]
        if len(cells) != width:
            # Splitting at spaces has parted "2theta (deg)" too.
            cells = NAME_WITH_UNIT.findall(" ".join(cells))
        if len(cells) != width or sum(map(bool, cells)) < 2 or _count_numbers(cells):
            break
        names = [
            f"{cells[place]} {name}".strip().lower()
            for place, name in zip(columns, names, strict=True)
        ]
    return names


def to_numbers(columns: list[list[str]], lines: list[int]) -> np.ndarray:
    texts = ["\n".join(column).translate(PLAIN) for column in columns]
    decimal_marks = [_decimal_mark(text) for text in texts]
    # The position column has no thousands, so its mark settles what 1,234 means in the others.
    usual = next((mark for mark in decimal_marks if mark), None)
    usual = usual or next((mark for text in texts for mark in ".," if mark in text), ".")
    values = []
    for column, text, mark in zip(columns, texts, decimal_marks, strict=True):
        mark = mark or usual
        cells = text.replace("." if mark == "," else ",", "").replace(",", ".").split("\n")
        try:
            values.append(np.array(cells, float))
        except ValueError:
            bad = next(n for n, cell in enumerate(cells) if cell.count(".") > 1 or cell == ".")
            raise InputError(
                f"Line {lines[bad] + 1} has an unreadable number: {column[bad]!r}"
            ) from None
    return np.column_stack(values)


def _decimal_mark(column: str) -> str | None:
    """None if every mark in the column could also be grouping thousands."""
    marks = set()
    for cell in column.split("\n") if "," in column else column.split("\n", 200)[:200]:
        mark = cell[max(cell.rfind("."), cell.rfind(","))]
        if mark in ".," and not GROUPED[mark].fullmatch(cell):
            marks.add(mark)
    if len(marks) > 1:
        raise InputError("One column mixes decimal points and decimal commas.")
    return (
        marks.pop()
        if marks
        else "."
        if "," not in column and re.search(r"\.(?!\d{3}\b)", column)
        else None
    )
