"""What a model is made of. A checkpoint stores this beside its weights."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, TypeVar

from ..materials.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class CrystalConfig:
    width: int = 64
    layers: int = 2
    gaussians: int = 41
    output: int = 256
    # Adds the structure's own diffraction pattern, space group and volume to the graph.
    reciprocal: bool = True
    # Dense layers on each site after each convolution. They cost little beside the edges.
    site_layers: bool = False


@dataclass(frozen=True)
class PatternConfig:
    axis: Literal["log", "angle"] = "log"
    points: int = 1024
    stem_kernel: int = 7
    stem_stride: int = 4
    stages: list[int] = field(default_factory=lambda: [16, 32])
    blocks: int = 1
    pooling: Literal["positions", "average"] = "positions"
    output: int = 768  # with pooling by position


@dataclass(frozen=True)
class TextConfig:
    backbone: str = ""  # a model hub name or a folder; empty trains a small BERT from scratch
    frozen_layers: int = 0
    width: int = 192
    layers: int = 3
    heads: int = 3
    max_tokens: int = 40


@dataclass(frozen=True)
class ModelConfig:
    embedding_size: int = 256
    head_size: int = 512
    dropout: float = 0.0
    temperature_per_pair: bool = True
    crystal: CrystalConfig = CrystalConfig()
    pattern: PatternConfig = field(default_factory=PatternConfig)
    text: TextConfig = TextConfig()


def from_mapping(kind: type[T], values: dict[str, Any]) -> T:
    """Builds nested dataclasses. Not pydantic, which a bare training host lacks."""
    types: dict[str, Any] = {f.name: f.type for f in fields(kind)}  # type: ignore[arg-type]
    if unknown := sorted(values.keys() - types.keys()):
        raise InputError(f"Unknown setting {unknown[0]!r}. Known here: {', '.join(types)}.")
    return kind(
        **{
            name: from_mapping(types[name], value) if is_dataclass(types[name]) else value
            for name, value in values.items()
        }
    )
