"""Tables, CSV and JSON on standard output."""

import csv
import re
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

Row = dict[str, Any]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Output = Annotated[Format, typer.Option("--format")]


def print_reply(reply: Any, rows: Sequence[Row], notes: Sequence[str], output: Format) -> None:
    """The whole reply as JSON, or its main rows with the notes on standard error."""
    if output == Format.json:
        print(reply.model_dump_json(indent=2))
        return
    for note in notes:
        warn(note)
    print_rows(rows, output)


def warn(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def print_rows(rows: Sequence[Row], output: Format) -> None:
    if not rows:
        return
    if output == Format.csv:
        writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {name: _spreadsheet_safe(value) for name, value in row.items()} for row in rows
        )
        return
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    return (
        ""
        if value is None
        else f"{value:.3f}"
        if isinstance(value, float)
        else _printable(str(value))
    )


def _printable(text: str) -> str:
    """A name from a file must not send escape sequences to the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _spreadsheet_safe(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value
    )
