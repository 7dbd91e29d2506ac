"""A checkpoint is a folder of JSON and safetensors files that describes itself."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ..materials.errors import NotReadyError

if TYPE_CHECKING:
    from .matclip import MatCLIP

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "bundled"
SHARD_BYTES = 15_000_000


def save_checkpoint(model: "MatCLIP", folder: Path) -> None:
    """Matrices are stored in half precision. Frozen pretrained weights are left to their hub."""
    from safetensors.torch import save_file

    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    shards, size = [{}], 0
    for name, tensor in model.state_dict().items():
        if name in frozen:
            continue
        stored = (tensor.half() if tensor.dim() > 1 else tensor).cpu().contiguous()
        if size and size + stored.nbytes > SHARD_BYTES:
            shards, size = [*shards, {}], 0
        shards[-1][name] = stored
        size += stored.nbytes
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"weights-{number}.safetensors" for number in range(len(shards))]
    for name, shard in zip(names, shards, strict=True):
        save_file(shard, folder / name)
    (folder / "tokenizer.json").write_text(json.dumps(asdict(model.tokenizer)), encoding="utf-8")
    description = {"format": FORMAT_VERSION, "weights": names, "model": asdict(model.config)}
    (folder / "config.json").write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")


def load_checkpoint(folder: Path) -> "MatCLIP":
    from safetensors.torch import load_file

    from .config import ModelConfig, from_mapping
    from .matclip import MatCLIP
    from .tokenizer import Tokenizer

    config_file, tokenizer_file, *weight_files = _files(folder)
    config = from_mapping(ModelConfig, json.loads(config_file.read_bytes())["model"])
    model = MatCLIP(config, Tokenizer(**json.loads(tokenizer_file.read_bytes())))
    weights = {name: w for name, w in model.named_parameters() if not w.requires_grad}
    for file in weight_files:
        weights |= load_file(file)  # type: ignore[operator]
    model.load_state_dict(weights)
    return model.eval()


def fingerprint(folder: Path) -> str:
    """Changes whenever the checkpoint's embeddings could."""
    return digest_of(_files(folder))


def digest_of(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _files(folder: Path) -> list[Path]:
    config_file = folder / "config.json"
    try:
        description = json.loads(config_file.read_bytes())
        version, weights = description["format"], description["weights"]
    except (OSError, ValueError, KeyError) as error:
        raise NotReadyError(f"{folder} is not a MatCLIP checkpoint: {error}") from error
    if version > FORMAT_VERSION:
        raise NotReadyError(f"The checkpoint has format {version}. Upgrade MatCLIP to read it.")
    return [config_file, folder / "tokenizer.json", *(folder / name for name in weights)]
