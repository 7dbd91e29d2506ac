"""Commands that predict and explain, and that retrain the models behind them."""

import json
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .output import Format, Output, print_reply

if TYPE_CHECKING:
    from ..api import Library

File = Annotated[Path, typer.Argument(help="A CIF, POSCAR, FHI-aims or pymatgen JSON file.")]
Block = Annotated[str | None, typer.Option(help="A CIF data block, by name or number.")]
Data = Annotated[
    Path | None, typer.Argument(help="The model's data. `properties` uses the catalogue.")
]
MAIN_FEATURES = 3


class Model(StrEnum):
    properties = "properties"
    conductor = "conductor"
    transition = "transition"


class Predictor(StrEnum):
    properties = "properties"
    experimental_gap = "experimental-gap"
    conductor = "conductor"
    transition = "transition"


def predict(
    file: File, model: Model = Model.properties, block: Block = None, output: Output = Format.table
) -> None:
    """Predict a structure's properties."""
    from ..api import Library, StructureFile, read_file

    library, structure = Library(), StructureFile(read_file(file), block)
    if model == Model.transition:
        verdict = library.predict_transition(structure)
        rows = [
            {
                "class": name,
                "predicted_probability": one.probability,
                "main_features": ", ".join(
                    f"{c.feature} {c.shap:+.2f}" for c in one.contributions[:MAIN_FEATURES]
                ),
            }
            for name, one in verdict.classes.items()
        ]
        print_reply(verdict, rows, verdict.warnings, output)
        return
    result = (library.predict if model == Model.properties else library.predict_conductor)(
        structure
    )
    rows = [
        {"property": name, "predicted": p.value, "unit": p.unit}
        | dict(zip(("low", "high"), p.interval or (None, None), strict=True))
        | {"probability": p.probability}
        for name, p in result.properties.items()
    ]
    print_reply(result, rows, result.warnings, output)


def explain(
    file: File,
    subject: Annotated[
        str, typer.Option("--property", help="is_metal, a gap or the formation energy.")
    ] = "is_metal",
    threshold: float | None = None,
    block: Block = None,
    output: Output = Format.table,
) -> None:
    """Explain a prediction by similar real materials for which the answer is the opposite."""
    from ..api import Library, StructureFile, read_file

    library, structure = Library(), StructureFile(read_file(file), block)
    library.make_ready(progress=True)
    result = library.explain(structure, subject, threshold)
    rows = [
        {"id": match.id, "formula": match.formula, "label": match.properties[subject].origin}
        | match.distances.model_dump()
        | {"differences": " ".join(match.differences)}
        for match in result.counterfactuals
    ]
    print_reply(result, rows, [result.summary, *result.warnings], output)


def train_predictor(
    name: Predictor,
    data: Data = None,
    out: Annotated[Path | None, typer.Option(help="The folder for MATCLIP_PREDICTORS.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="For `properties`.")] = None,
) -> None:
    """Retrain one of the predictors."""
    from ..api import Library
    from ..training.predictors import train_predictor

    library = Library()
    folder = out or library.home / "predictors"
    _print_figures(
        train_predictor(
            name,
            library.catalogue,
            partial(_generation, library),
            data,
            folder,
            epochs,
            progress=True,
        )
    )
    print(f"To use the model, set MATCLIP_PREDICTORS={folder} and run `matclip index`.")


def evaluate_predictor(
    name: Predictor,
    data: Data = None,
    seeds: Annotated[int, typer.Option(min=1, help="For `transition`.")] = 10,
) -> None:
    """Judge one of the predictors on held-out data."""
    from ..api import Library
    from ..training.predictors import evaluate_predictor

    library = Library()
    _print_figures(
        evaluate_predictor(
            name,
            library.catalogue,
            partial(_generation, library),
            data,
            library.predictors,
            seeds,
            progress=True,
        )
    )


def _generation(library: "Library") -> Any:
    library.make_ready(progress=True)
    return library.searchable.generation


def _print_figures(figures: dict[str, Any]) -> None:
    if figures:
        print(json.dumps(figures, indent=2))
