"""Learns a property from a user's table with a linear model on frozen crystal embeddings."""

import csv
import io
from pathlib import Path

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict

from ..index.structure_search import embed_cell
from ..materials.composition import formula_of
from ..materials.errors import InputError, NotFoundError
from ..materials.number_table import NUMBER, to_numbers
from ..materials.uploads import read_file, text_of
from .inputs import as_cell
from .library import Library

FOLDS, MIN_MATERIALS = 5, 10
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-", "?")
PENALTIES = np.logspace(-3, 2, 11)


def fit_probe(library: Library, table: Path, column: str) -> tuple[dict[str, object], list[str]]:
    """Held-out figures beside a baseline's, and notes. Entries of one formula share a fold."""
    key, rows = _read_rows(table, column)
    kept = [(line, name, value) for line, name, value in rows if value.lower() not in MISSING]
    notes = [f"{len(rows) - len(kept)} rows have no {column}, and were left out."] * (
        len(kept) < len(rows)
    )
    embedded = [_embed(library, table, key, line, name) for line, name, _ in kept]
    formulas = [formula for _, formula in embedded]
    if len(set(formulas)) < MIN_MATERIALS:
        raise InputError(f"A probe needs values for at least {MIN_MATERIALS} different formulas.")
    vectors, values = np.array([vector for vector, _ in embedded]), [value for _, _, value in kept]
    numeric = [bool(NUMBER.fullmatch(value)) for value in values]
    if len(values) / 2 < sum(numeric) < len(values):
        line, _, value = kept[numeric.index(False)]
        raise InputError(f"Line {line} has {value[:30]!r} among numbers in {column}.")

    def held_out(model: object, targets: np.ndarray) -> np.ndarray:
        folds = GroupKFold(FOLDS, shuffle=True, random_state=0)
        return np.asarray(cross_val_predict(model, vectors, targets, groups=formulas, cv=folds))

    figures: dict[str, object] = {"property": column, "materials": len(values)}
    if all(numeric):
        targets = to_numbers([values], [line - 1 for line, _, _ in kept])[:, 0]
        errors = held_out(RidgeCV(PENALTIES), targets) - targets  # type: ignore[arg-type]
        baseline = held_out(DummyRegressor(strategy="median"), targets) - targets
        return figures | {
            "held_out_mae": float(np.abs(errors).mean()),
            "held_out_rmse": float(np.sqrt(np.mean(errors**2))),
            "median_baseline_mae": float(np.abs(baseline).mean()),
        }, notes
    classes = np.array([value.lower() for value in values])
    if len(set(classes)) < 2:
        raise InputError(f"Every row has the same {column}.")
    return figures | {
        "held_out_accuracy": float(
            np.mean(held_out(RidgeClassifierCV(PENALTIES), classes) == classes)
        ),  # type: ignore[arg-type]
        "majority_baseline": float(np.mean(held_out(DummyClassifier(), classes) == classes)),
    }, notes


def _read_rows(table: Path, column: str) -> tuple[str, list[tuple[int, str, str]]]:
    """Whether rows name an `id` or a `file`, and each row's line, name and value."""
    text, wanted = text_of(read_file(table)), column.strip().lower()
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{table.name} is not a CSV file: {error}") from error
        for place, (_, cells) in enumerate(rows):
            names = [cell.lower() for cell in cells]
            key = next((name for name in ("id", "material_id", "file") if name in names), None)
            if key and wanted in names:
                if names.count(wanted) > 1:
                    raise InputError(f"Two columns are headed {column}.")
                body = [
                    (line, row) for line, row in rows[place + 1 :] if any(row) and row[0][:1] != "#"
                ]
                if ragged := [line for line, row in body if any(row[len(names) :])]:
                    raise InputError(
                        f"Line {ragged[0]} has more cells than the header. Quote decimal commas."
                    )
                padded = [(line, row + [""] * len(names)) for line, row in body]
                return key, [
                    (line, row[names.index(key)], row[names.index(wanted)]) for line, row in padded
                ]
    raise InputError(f"{table.name} needs a header with the columns {column!r} and `id` or `file`.")


def _embed(library: Library, table: Path, key: str, line: int, name: str) -> tuple[np.ndarray, str]:
    try:
        if key == "file":
            cell, _ = as_cell(table.parent / name)
            return embed_cell(library.embedder, cell), formula_of(cell)
        generation = library.searchable.generation
        row = generation.row_of(name)
        return generation.indexes["structure"].vectors(np.array([row]))[0], generation["formula"][
            row
        ]
    except (InputError, NotFoundError) as error:
        raise InputError(f"Line {line}: {error}") from error
