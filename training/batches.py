"""Chooses which materials meet in a batch, and makes the batch's three views."""

from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor

from ..materials.lines import DIRECTION_SCALE
from ..model.graphs import GraphBatch
from ..model.matclip import MatCLIP
from .augmentation import look_alike_lines, published_scans, realistic_scans
from .config import DataConfig
from .dataset import Dataset
from .texts import TextWriter

MEASURED_WEIGHT, OBSERVED_WEIGHT = 12.0, 3.0  # against 1 for a hypothetical structure


@dataclass(frozen=True, eq=False)
class Batch:
    """Graphs and texts are there for the first `len(texts)` materials."""

    scans: Tensor
    references: Tensor  # one for each scan, then perhaps one look-alike for each
    graphs: GraphBatch
    texts: list[str]
    phases: Tensor


class Batches:
    def __init__(self, dataset: Dataset, rows: np.ndarray, config: DataConfig) -> None:
        self.dataset, self.rows, self.config = dataset, rows, config
        self.writer = TextWriter(dataset.table, config.varied_text, config.word_dropout)
        self.epoch_size = min(config.epoch_size or len(rows), len(rows))
        columns = {name: values[rows] for name, values in dataset.columns.items()}
        _, phases, copies = np.unique(columns["phase"], return_inverse=True, return_counts=True)
        real = np.where(columns["from_dft"], OBSERVED_WEIGHT, MEASURED_WEIGHT)
        self.weights = np.where(columns["observed"], real, 1) / np.sqrt(copies[phases])

    def epoch_order(self, random: np.random.Generator) -> np.ndarray:
        """Dataset rows, drawn by weight without replacement, and shuffled."""
        keys = random.exponential(size=len(self.rows)) / self.weights
        return self.rows[random.permutation(np.argsort(keys)[: self.epoch_size])]

    def make(self, rows: np.ndarray, model: MatCLIP, seed: int) -> Batch:
        dataset, device = self.dataset, model.device
        generator = torch.Generator(device).manual_seed(seed)
        lines = dataset.lines[rows]
        q, intensity, directions = (
            torch.from_numpy(np.ascontiguousarray(lines[name])).to(device)
            for name in ("q", "intensity", "direction")
        )
        from_dft = torch.from_numpy(dataset.columns["from_dft"][rows]).to(device)
        if self.config.augmentation == "realistic":
            directions = directions / DIRECTION_SCALE
            scans, computed = realistic_scans(q, intensity, directions, from_dft, generator)
            ideal = [(q, intensity, computed)]
            if self.config.look_alikes:
                ideal.append(look_alike_lines(q, intensity, directions, computed, generator))
            references = model.reference_patterns(*map(torch.cat, zip(*ideal, strict=True)))
        else:
            references = model.reference_patterns(q, intensity, torch.zeros_like(from_dft))
            scans = published_scans(references, generator)
        full = rows[: max(2, round(len(rows) * self.config.full_share))]
        random = Random(seed)
        texts = [self.writer.write(dataset.facts[i], dataset.amounts[i], random) for i in full]
        phases = torch.from_numpy(dataset.columns["phase"][rows]).to(device)
        return Batch(scans, references, dataset.graphs.batch(full, device), texts, phases)
