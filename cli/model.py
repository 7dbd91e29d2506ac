"""Commands that train and judge a model."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from .output import Format, Output, print_rows, warn


def train(
    config: Annotated[
        str, typer.Option(help="default, reference, tiny, or a TOML file.")
    ] = "default",
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. A stopped run goes on from it.")
    ] = None,
    prepare_only: Annotated[
        bool, typer.Option(help="Only write the files for another host.")
    ] = False,
) -> None:
    """Train on the catalogue, and write a checkpoint with its report."""
    from ..api import Library
    from ..training.config import read_config
    from ..training.pipeline import prepare_run, train_and_report

    library, settings = Library(), read_config(config)
    if not find_spec("tensorboard"):
        warn("No TensorBoard logs will be written. They need the extra: pip install '.[train]'")
    run = out or library.home / "runs" / Path(config).stem
    if prepare_only:
        print(prepare_run(library.catalogue, run, progress=True))
    elif checkpoint := train_and_report(library.catalogue, settings, run, progress=True):
        print(f"The report is {run / 'report' / 'README.md'}")
        print(f"To use the model, set MATCLIP_CHECKPOINT={checkpoint} and run `matclip index`.")


def evaluate(
    checkpoint: Annotated[Path | None, typer.Option(help="The default is the one in use.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the report.")] = None,
) -> None:
    """Judge a checkpoint on the catalogue's test materials."""
    from ..api import Library
    from ..training.pipeline import evaluate_checkpoint

    library = Library(checkpoint=checkpoint)
    folder = out or library.home / "report"
    print(evaluate_checkpoint(library.catalogue, library.checkpoint, folder, progress=True))
    warn(f"The report and its pictures are in {folder}")


def probe(
    table: Annotated[Path, typer.Argument(help="A CSV with an `id` or a `file` column.")],
    column: Annotated[str, typer.Argument(help="The property to learn: numbers or classes.")],
    output: Output = Format.table,
) -> None:
    """Fit a linear probe on frozen embeddings, and report its held-out error."""
    from ..api import Library
    from ..api.probe import fit_probe

    figures, notes = fit_probe(Library(), table, column)
    for note in notes:
        warn(note)
    print(json.dumps(figures, indent=2)) if output == Format.json else print_rows([figures], output)
