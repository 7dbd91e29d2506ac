"""Retrains or judges a predictor by its name. Each loads its own libraries when it is asked for."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..index.catalogue import Catalogue
from ..index.generation import Generation
from ..materials.errors import InputError
from ..model.property_predictor import NetworkPredictor, predictor_folder
from . import properties
from .dataset import load_dataset
from .experimental_gaps import fit_experimental_gap
from .pipeline import prepare_run
from .prepare import prepare

Opener = Callable[[], Generation]  # it may have to build the index, which one predictor needs


def train_predictor(
    name: str,
    catalogue: Catalogue,
    generation: Opener,
    data: Path | None,
    out: Path,
    epochs: int | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Writes the model into its own folder under `out`, and returns any figures that come free."""
    if name == "properties":
        run = out / "properties-run"
        dataset = load_dataset(prepare_run(catalogue, run, progress), progress)
        properties.train_properties(
            dataset, out / name, run / "state.pt", epochs or properties.EPOCHS, progress
        )
        return properties.evaluate_properties(dataset, NetworkPredictor.load(out / name))
    if name == "experimental-gap":
        return fit_experimental_gap(generation(), _given(data, name), out / name)
    if name == "conductor":
        from .conductors import train_conductors

        return train_conductors(_given(data, name), out / name, progress)
    from .transitions import train_transitions

    train_transitions(_given(data, name), out / name)
    return {}


def evaluate_predictor(
    name: str,
    catalogue: Catalogue,
    generation: Opener,
    data: Path | None,
    own: Path | None,
    seeds: int,
    progress: bool = False,
) -> dict[str, Any]:
    if name == "properties":
        with tempfile.TemporaryDirectory() as folder:
            prepare(catalogue, Path(folder), progress, only_held_out=True)
            dataset = load_dataset(Path(folder), progress)
        return properties.evaluate_properties(
            dataset, NetworkPredictor.load(predictor_folder(name, own))
        )
    if name == "experimental-gap":
        return fit_experimental_gap(generation(), _given(data, name), None)
    if name == "conductor":
        from .conductors import ConductorModel, evaluate_conductors

        return evaluate_conductors(
            _given(data, name), ConductorModel.load(predictor_folder(name, own)), progress
        )
    from .transitions import evaluate_transitions

    return evaluate_transitions(_given(data, name), seeds, progress)


def _given(data: Path | None, name: str) -> Path:
    if data is None:
        raise InputError(f"The {name} model needs the path of its data. See docs/predictions.md.")
    return data
