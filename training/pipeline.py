"""From a catalogue to a checkpoint and its report."""

import os
import tempfile
from pathlib import Path

from filelock import FileLock

from ..index.catalogue import Catalogue
from ..model.embedder import Embedder
from .config import TrainingConfig
from .dataset import STRUCTURES_FILE, load_dataset
from .evaluation import evaluate
from .loop import DATA_FOLDER, train
from .prepare import prepare
from .report import write_report


def prepare_run(catalogue: Catalogue, run: Path, progress: bool = False) -> Path:
    """Writes the run's data once. A resumed run keeps the data that it began with."""
    data = run / DATA_FOLDER
    with FileLock(run / "prepare.lock"):
        if not (data / STRUCTURES_FILE).exists():
            prepare(catalogue, data, progress)
    return data


def train_and_report(
    catalogue: Catalogue, config: TrainingConfig, run: Path, progress: bool = False
) -> Path | None:
    """The checkpoint, or None in every process of a `torchrun` but the first."""
    data = prepare_run(catalogue, run, progress)
    checkpoint = train(config, run, progress)
    if int(os.environ.get("RANK", 0)):
        return None
    _report(data, checkpoint, run / "report", progress)
    return checkpoint


def evaluate_checkpoint(
    catalogue: Catalogue, checkpoint: Path, out: Path, progress: bool = False
) -> str:
    """The report, as Markdown."""
    with tempfile.TemporaryDirectory() as data:
        prepare(catalogue, Path(data), progress, only_held_out=True)
        return _report(Path(data), checkpoint, out, progress)


def _report(data: Path, checkpoint: Path, out: Path, progress: bool) -> str:
    return write_report(
        evaluate(load_dataset(data, progress), Embedder(checkpoint)), checkpoint, out
    )
