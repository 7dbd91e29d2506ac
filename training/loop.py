"""The training loop: seeded, resumable at any epoch, on one device or many.

On a bare host: `python -m matclip.training.loop CONFIG RUN_FOLDER`, with the prepared files in
`RUN_FOLDER/data`. Under `torchrun`, each process takes its own part of every batch.
"""

import gc
import json
import math
import os
import sys
import time
from collections import defaultdict
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import distributed, nn
from tqdm import tqdm

from ..materials.description import describe
from ..materials.errors import InputError
from ..model.checkpoint import save_checkpoint
from ..model.matclip import MatCLIP
from ..model.tokenizer import Tokenizer
from .batches import Batches
from .config import TrainingConfig, read_config
from .dataset import Dataset, load_dataset
from .loss import ContrastiveObjective
from .optimisation import Optimisation, keep_freed_memory, training_device

DATA_FOLDER, CHECKPOINT_FOLDER = "data", "checkpoint"
STATE_FILE, HISTORY_FILE = "state.pt", "history.json"

Epoch = dict[str, Any]


class Trainer:
    def __init__(self, config: TrainingConfig, dataset: Dataset, device: torch.device) -> None:
        self.config, self.device = config, device
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0
        self.processes = distributed.get_world_size() if distributed.is_initialized() else 1
        data = config.data
        train, val = (dataset.rows(data.split, split) for split in ("train", "val"))
        if len(train) < 2 * self.processes or len(val) < 2:
            raise InputError(
                f"Too few materials to train on: {len(train)} for training and {len(val)} for "
                f"validation under {data.split!r}. Import more."
            )
        self.batches, self.validation = Batches(dataset, train, data), Batches(dataset, val, data)
        self.batch_size = min(data.batch_size, self.batches.epoch_size // self.processes)
        self.steps = self.batches.epoch_size // (self.batch_size * self.processes)

        torch.manual_seed(config.seed)
        self.model = MatCLIP(config.model, self._fit_tokenizer(dataset, train)).to(device)
        self.objective = ContrastiveObjective(self.model, config.loss)
        self.synchronised: nn.Module = self.objective
        if self.processes > 1:
            self.synchronised = nn.parallel.DistributedDataParallel(self.objective)
        self.optimisation = Optimisation(self.model, config.schedule, [self.model.log_scales])
        self.history: list[Epoch] = []

    def _fit_tokenizer(self, dataset: Dataset, rows: np.ndarray) -> Tokenizer:
        random, count = Random(self.config.seed), self.config.data.min_word_count
        sample = random.choices(rows.tolist(), k=min(20 * len(rows), 30_000))
        texts = [
            self.batches.writer.write(dataset.facts[i], dataset.amounts[i], random) for i in sample
        ]
        named = (dataset.facts[i] for i in rows if dataset.facts[i].name)
        texts += [describe(facts) for facts in named] * count
        return dataset.blank_tokenizer.fitted(texts, count)

    def train_epoch(self, bar: tqdm) -> Epoch:
        epoch = len(self.history)
        random = np.random.default_rng([self.config.seed, epoch])
        order = self.batches.epoch_order(random)[: self.steps * self.processes * self.batch_size]
        seeds = random.integers(2**62, size=(self.steps, self.processes))[:, self.rank].tolist()
        torch.manual_seed(seeds[0])
        self.objective.train()
        sums: dict[str, Any] = defaultdict(float)
        start = time.perf_counter()
        for step, rows in enumerate(order.reshape(self.steps, self.processes, -1)[:, self.rank]):
            batch = self.batches.make(rows, self.model, seeds[step])
            with self.optimisation.autocast():
                losses = self.synchronised(batch)
            self.optimisation.step(losses["total"], epoch + (step + 0.5) / self.steps)
            for name, loss in losses.items():
                sums[name] += loss.detach() / self.steps
            bar.update()
        train = {name: float(value) for name, value in sums.items()}
        seconds = time.perf_counter() - start
        record = {"train": train, "val": self.validate(), "seconds": seconds, "samples": len(order)}
        self.history.append(record)
        return record

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.objective.eval()
        order = self.validation.epoch_order(np.random.default_rng(self.config.seed))
        order = order[: self.config.data.validation_size]
        parts = np.array_split(order, math.ceil(len(order) / self.batch_size))
        batches = [self.validation.make(rows, self.model, n) for n, rows in enumerate(parts)]
        with self.optimisation.autocast():
            losses = [self.objective(batch) for batch in batches]
        means = torch.stack([torch.stack(list(loss.values())) for loss in losses]).mean(0)
        if self.processes > 1:
            distributed.broadcast(means, 0)  # every process must stop at the same epoch
        return dict(zip(losses[0], means.tolist(), strict=True))

    @property
    def epochs_since_best(self) -> int:
        totals = [epoch["val"]["total"] for epoch in self.history]
        return len(totals) - 1 - int(np.argmin(totals)) if totals else 0

    def save_state(self, path: Path) -> None:
        self.optimisation.save(path, {"config": asdict(self.config), "history": self.history})

    def load_state(self, path: Path) -> None:
        self.history = self.optimisation.load(path, {"config": asdict(self.config)})["history"]


def train(config: TrainingConfig, run: Path, progress: bool = False) -> Path:
    """Trains on `run/data`, going on from where it stopped. Returns the best checkpoint."""
    keep_freed_memory()
    device, together = training_device(), int(os.environ.get("WORLD_SIZE", 1)) > 1
    if together:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    _run_epochs(config, run, device, progress)
    if together:
        # DDP must be gone first. If it holds the last reference to the group, Gloo can deadlock.
        gc.collect()
        distributed.barrier()
        distributed.destroy_process_group()
    return run / CHECKPOINT_FOLDER


def _run_epochs(config: TrainingConfig, run: Path, device: torch.device, progress: bool) -> None:
    leads = not distributed.is_initialized() or distributed.get_rank() == 0
    dataset = load_dataset(run / DATA_FOLDER, progress) if leads else None
    if distributed.is_initialized():
        distributed.barrier()  # the first process has cached the arrays by now
    trainer = Trainer(config, dataset or load_dataset(run / DATA_FOLDER), device)
    if (run / STATE_FILE).exists():
        trainer.load_state(run / STATE_FILE)
    schedule, done = config.schedule, len(trainer.history) * trainer.steps
    total, shown = schedule.epochs * trainer.steps, progress and leads
    with tqdm(desc="Training", total=total, initial=done, disable=not shown) as bar:
        while (
            len(trainer.history) < schedule.epochs and trainer.epochs_since_best < schedule.patience
        ):
            record = trainer.train_epoch(bar)
            bar.set_postfix(train=record["train"]["total"], val=record["val"]["total"])
            if leads:
                _record_epoch(trainer, run)


def _record_epoch(trainer: Trainer, run: Path) -> None:
    checkpoint, device = run / CHECKPOINT_FOLDER, trainer.device
    if trainer.epochs_since_best == 0:
        save_checkpoint(trainer.model, checkpoint)
    cores = f"CPU, {torch.get_num_threads()} threads"
    history = {
        "config": asdict(trainer.config),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else cores,
        "processes": trainer.processes,
        "materials": len(trainer.batches.rows),
        "epochs": trainer.history,
    }
    (checkpoint / HISTORY_FILE).write_text(json.dumps(history), encoding="utf-8")
    trainer.save_state(run / STATE_FILE)
    if find_spec("tensorboard"):  # an extra
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(str(run / "tensorboard")) as writer:
            for split in ("train", "val"):
                for name, loss in trainer.history[-1][split].items():
                    writer.add_scalar(f"{split}/{name}", loss, len(trainer.history))


if __name__ == "__main__":
    print(train(read_config(sys.argv[1]), Path(sys.argv[2]), progress=True))
