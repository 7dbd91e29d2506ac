"""Training settings, read from TOML files."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..materials.errors import InputError
from ..model.config import ModelConfig, from_mapping

CONFIGS = Path(__file__).parent / "configs"


@dataclass(frozen=True)
class DataConfig:
    split: Literal["split", "stable_split"] = "split"
    epoch_size: int = 0  # materials drawn for an epoch, real ones more often; 0 takes them all
    batch_size: int = 64  # for each process
    # The share of a batch that also runs through the graph and text encoders, which cost more.
    full_share: float = 1.0
    look_alikes: bool = False  # makes up an analogue of each structure, for the loss of that name
    augmentation: Literal["realistic", "published"] = "realistic"
    varied_text: float = 0.0
    word_dropout: float = 0.0
    min_word_count: int = 3
    validation_size: int = 2048


@dataclass(frozen=True)
class LossConfig:
    crystal_text: float = 1.0
    crystal_pattern: float = 1.0
    pattern_text: float = 0.5
    pattern_reference: float = 0.0
    reference_text: float = 0.0
    look_alike: float = 0.0
    label_smoothing: float = 0.0


@dataclass(frozen=True)
class ScheduleConfig:
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    epochs: int = 10
    warmup_epochs: float = 1
    patience: int = 25


@dataclass(frozen=True)
class TrainingConfig:
    seed: int = 0
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = DataConfig()
    loss: LossConfig = LossConfig()
    schedule: ScheduleConfig = ScheduleConfig()


def read_config(name_or_path: str | Path) -> TrainingConfig:
    shipped = {path.stem: path for path in sorted(CONFIGS.glob("*.toml"))}
    path = shipped.get(str(name_or_path), Path(name_or_path))
    try:
        return from_mapping(TrainingConfig, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"A config is {', '.join(shipped)} or a TOML file. {error}") from error
