"""Reads the published CSV tables that the specialist models learn from."""

import csv
import io
from pathlib import Path

import numpy as np

from ..materials.composition import parse_formula
from ..materials.errors import InputError
from ..materials.uploads import read_file, text_of


def read_columns(path: Path, *names: str) -> dict[str, list[str]]:
    reader = csv.DictReader(io.StringIO(text_of(read_file(path)), newline=""), restval="")
    if missing := [name for name in names if name not in (reader.fieldnames or ())]:
        raise InputError(f"{path.name} lacks the comma-separated columns {', '.join(missing)}.")
    rows = list(reader)
    return {name: [row[name] for row in rows] for name in names}


def numbers_in(column: list[str]) -> np.ndarray:
    try:
        return np.array([cell or "nan" for cell in column], float)
    except ValueError as error:
        raise InputError(f"A table has text among its numbers: {error}") from error


def amounts_of(formulas: list[str]) -> np.ndarray:
    amounts = [parse_formula(formula) for formula in formulas]
    if bad := [formula for formula, row in zip(formulas, amounts, strict=True) if row is None]:
        raise InputError(f"{bad[0]!r} is not a formula.")
    return np.array(amounts)
