"""The crystal encoder with heads for four properties, and its file format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from .config import CrystalConfig, from_mapping
from .graphs import GraphBatch, Graphs

# Columns of the network's output. A spread is the logarithm of the expected absolute error.
GAP, FORMATION_ENERGY, METAL, MAGNETIC, GAP_SPREAD, FORMATION_ENERGY_SPREAD = range(6)
WEIGHTS_FILE, CONFIG_FILE = "network.safetensors", "network.json"
METAL_TREES_FILE = "metal.ubj.xz"
PROTOTYPES, BATCH = 512, 256


@dataclass(frozen=True)
class Calibration:
    """Set on the validation split."""

    interval_factors: list[float]  # times the spread, for the gap and the formation energy
    metal_weights: list[float]  # on `metal_votes`, for the log-odds of a metal
    magnetic_temperature: float
    familiar_distance: float  # to the nearest prototype; 99% of validation lies within it
    elements: list[int]  # those that training saw often enough


class PropertyNetwork(nn.Module):
    prototypes: Tensor  # centres of the training set's unit-length features

    def __init__(self, config: CrystalConfig) -> None:
        from .crystal_encoder import CrystalEncoder  # PyG takes seconds to import

        super().__init__()
        self.config = config
        self.encoder = CrystalEncoder(config)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(config.output, config.output), nn.SiLU())
        self.values, self.spreads = nn.Linear(config.output, 4), nn.Linear(config.output, 2)
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES, config.output))

    def forward(self, graphs: GraphBatch) -> tuple[Tensor, Tensor]:
        """The outputs, and unit-length features."""
        features = self.encoder(graphs)
        hidden = self.head(features)
        with torch.autocast(hidden.device.type, enabled=False):
            hidden = hidden.float()
            outputs = torch.cat([self.values(hidden), self.spreads(hidden.detach())], dim=1)
        return outputs, nn.functional.normalize(features.float(), dim=1)

    @torch.no_grad()
    def run(self, graphs: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`forward` for inference, in batches."""
        self.eval()
        parts = np.split(rows, range(BATCH, len(rows), BATCH))
        results = [self(graphs.batch(part, self.prototypes.device)) for part in parts]
        outputs, features = (
            torch.cat(column).cpu().numpy() for column in zip(*results, strict=True)
        )
        return outputs, features

    def distances(self, features: np.ndarray) -> np.ndarray:
        return torch.cdist(torch.from_numpy(features), self.prototypes.cpu()).amin(dim=1).numpy()


def save_network(network: PropertyNetwork, calibration: Calibration, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    weights = {k: (v.half() if v.dim() > 1 else v).cpu() for k, v in network.state_dict().items()}
    save_file(weights, folder / WEIGHTS_FILE)
    description = {"network": asdict(network.config), "calibration": asdict(calibration)}
    (folder / CONFIG_FILE).write_text(json.dumps(description) + "\n", encoding="utf-8")


def load_network(folder: Path) -> tuple[PropertyNetwork, Calibration]:
    description = json.loads((folder / CONFIG_FILE).read_bytes())
    network = PropertyNetwork(from_mapping(CrystalConfig, description["network"]))
    network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return network.eval(), Calibration(**description["calibration"])
