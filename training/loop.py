"""The training loop: seeded, resumable at any epoch, on one device or many.

On a bare host: `python -m matclip.training.loop CONFIG RUN_FOLDER`, with the prepared files in
`RUN_FOLDER/data`. Under `torchrun`, each process takes its own part of every batch.
"""

import ctypes
import json
import math
import os
import platform
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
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
from .config import ScheduleConfig, TrainingConfig, read_config
from .dataset import Dataset, load_dataset
from .loss import ContrastiveObjective

DATA_FOLDER, CHECKPOINT_FOLDER = "data", "checkpoint"
STATE_FILE, HISTORY_FILE = "state.pt", "history.json"
MAX_GRADIENT_NORM = 5.0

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
        self.optimizers = _optimizers(self.model, config.schedule)
        self.precision = _mixed_precision(device)
        self.scaler = torch.GradScaler(device.type, enabled=self.precision == torch.float16)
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

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=bool(self.precision))

    def train_epoch(self, bar: tqdm) -> Epoch:
        epoch, schedule = len(self.history), self.config.schedule
        random = np.random.default_rng([self.config.seed, epoch])
        order = self.batches.epoch_order(random)[: self.steps * self.processes * self.batch_size]
        seeds = random.integers(2**62, size=(self.steps, self.processes))[:, self.rank].tolist()
        torch.manual_seed(seeds[0])
        self.objective.train()
        sums: dict[str, Any] = defaultdict(float)
        start = time.perf_counter()
        for step, rows in enumerate(order.reshape(self.steps, self.processes, -1)[:, self.rank]):
            rate = _learning_rate(schedule, epoch + (step + 0.5) / self.steps)
            batch = self.batches.make(rows, self.model, seeds[step])
            with self._autocast():
                losses = self.synchronised(batch)
            self.scaler.scale(losses["total"]).backward()
            for optimizer in self.optimizers:
                self.scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = rate * group["pace"]
                self.scaler.step(optimizer)
                optimizer.zero_grad()
            self.scaler.update()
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
        with self._autocast():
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
        state = {
            "config": asdict(self.config),
            "history": self.history,
            "parts": [part.state_dict() for part in self._stateful()],
        }
        torch.save(state, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)

    def load_state(self, path: Path) -> None:
        state = torch.load(path, self.device, weights_only=True)
        if state["config"] != asdict(self.config):
            raise InputError(f"{path.parent} holds a run with another config. Choose a new folder.")
        self.history = state["history"]
        for part, saved in zip(self._stateful(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def _stateful(self) -> list[Any]:
        return [self.model, self.scaler, *self.optimizers]


def train(config: TrainingConfig, run: Path, progress: bool = False) -> Path:
    """Trains on `run/data`, going on from where it stopped. Returns the best checkpoint."""
    _keep_freed_memory()
    with ExitStack() as stack:
        device = _join_processes(stack)
        leads = not distributed.is_initialized() or distributed.get_rank() == 0
        dataset = load_dataset(run / DATA_FOLDER, progress) if leads else None
        if distributed.is_initialized():
            distributed.barrier()  # the first process has cached the arrays by now
        trainer = Trainer(config, dataset or load_dataset(run / DATA_FOLDER), device)
        if (run / STATE_FILE).exists():
            trainer.load_state(run / STATE_FILE)
        schedule, done = config.schedule, len(trainer.history) * trainer.steps
        total, shown = schedule.epochs * trainer.steps, progress and leads
        bar = stack.enter_context(
            tqdm(desc="Training", total=total, initial=done, disable=not shown)
        )
        while (
            len(trainer.history) < schedule.epochs and trainer.epochs_since_best < schedule.patience
        ):
            record = trainer.train_epoch(bar)
            bar.set_postfix(train=record["train"]["total"], val=record["val"]["total"])
            if leads:
                _record_epoch(trainer, run)
    return run / CHECKPOINT_FOLDER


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
    if find_spec("tensorboard"):  # a bare training host may lack it
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(str(run / "tensorboard")) as writer:
            for split in ("train", "val"):
                for name, loss in trainer.history[-1][split].items():
                    writer.add_scalar(f"{split}/{name}", loss, len(trainer.history))


def _join_processes(stack: ExitStack) -> torch.device:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        stack.callback(distributed.destroy_process_group)
    return device


def _keep_freed_memory() -> None:
    """glibc hands large blocks back after each step, and faulting them in again costs a fifth."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def _mixed_precision(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _learning_rate(schedule: ScheduleConfig, epoch: float) -> float:
    if epoch < schedule.warmup_epochs:
        return schedule.learning_rate * epoch / schedule.warmup_epochs
    along = (epoch - schedule.warmup_epochs) / (schedule.epochs - schedule.warmup_epochs)
    return schedule.learning_rate * (1 + math.cos(math.pi * along)) / 2


def _optimizers(model: MatCLIP, schedule: ScheduleConfig) -> list[torch.optim.Optimizer]:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    if schedule.optimizer == "adamw":
        groups = [{"params": trained, "pace": 1}]
        return [torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)]
    dense = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
    others = [w for w in trained if w not in dense and w is not model.log_scales]
    # A run has few steps, and at the common pace the temperatures would lag behind for most of it.
    groups = [{"params": others, "pace": 1}, {"params": [model.log_scales], "pace": 5}]
    return [
        torch.optim.AdamW(groups, weight_decay=0, fused=True),
        torch.optim.Muon(
            [{"params": [w for w in trained if w in dense], "pace": 1}],
            weight_decay=schedule.weight_decay,
            momentum=0.9,
            adjust_lr_fn="match_rms_adamw",
        ),
    ]


if __name__ == "__main__":
    print(train(read_config(sys.argv[1]), Path(sys.argv[2]), progress=True))
