"""A checkpoint is a folder of JSON and safetensors files that describes itself."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load, save_file

from ..materials.errors import NotReadyError
from .config import ModelConfig, from_mapping
from .matclip import OPTIONAL_VIEWS, MatCLIP
from .tokenizer import Tokenizer

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "bundled"
SHARD_BYTES = 15_000_000


def save_checkpoint(model: MatCLIP, folder: Path) -> None:
    """Matrices are stored in half precision. Frozen pretrained weights are left to their hub."""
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


class Checkpoint:
    """A folder's content as of one moment, since a running training rewrites it."""

    def __init__(self, folder: Path) -> None:
        contents = [file.read_bytes() for file in _files(folder)]
        description, tokenizer, *self._shards = contents
        self.config = from_mapping(ModelConfig, json.loads(description)["model"])
        self.tokenizer = Tokenizer(**json.loads(tokenizer))
        self.fingerprint = digest_of(contents)  # changes whenever the embeddings could

    def model(self, views: Sequence[str] = OPTIONAL_VIEWS) -> MatCLIP:
        model = MatCLIP(self.config, self.tokenizer, views)
        left_out = tuple(view for view in OPTIONAL_VIEWS if view not in views)
        weights = {name: w for name, w in model.named_parameters() if not w.requires_grad}
        for shard in map(load, self._shards):
            weights |= {name: w for name, w in shard.items() if not name.startswith(left_out)}  # type: ignore[operator]
        model.load_state_dict(weights)
        return model.eval()


def digest_of(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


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
