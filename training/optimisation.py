"""What every training run shares: device, precision, optimisers, schedule and saved state."""

import ctypes
import math
import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..materials.errors import InputError
from .config import ScheduleConfig

MAX_GRADIENT_NORM = 5.0
HASTE = 5


class Optimisation:
    def __init__(
        self, model: nn.Module, schedule: ScheduleConfig, hasty: Sequence[Tensor] = ()
    ) -> None:
        """`hasty` weights, such as temperatures, would lag behind a short run at Muon's pace."""
        self.model, self.schedule = model, schedule
        self.device = next(model.parameters()).device
        self.precision = _mixed_precision(self.device)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        self.optimizers = _optimizers(model, schedule, set(hasty))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=bool(self.precision))

    def step(self, loss: Tensor, epoch: float) -> None:
        self.scaler.scale(loss).backward()
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = _learning_rate(self.schedule, epoch) * group["pace"]
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()

    def save(self, path: Path, progress: dict[str, Any]) -> None:
        state = progress | {"parts": [part.state_dict() for part in self._stateful()]}
        torch.save(state, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)

    def load(self, path: Path, expected: dict[str, Any]) -> dict[str, Any]:
        """What was saved as `progress`, which must agree with `expected`."""
        state = torch.load(path, self.device, weights_only=True)
        if any(state[name] != value for name, value in expected.items()):
            raise InputError(f"{path.parent} holds a run with another config. Choose a new folder.")
        for part, saved in zip(self._stateful(), state.pop("parts"), strict=True):
            part.load_state_dict(saved)
        return state

    def _stateful(self) -> list[Any]:
        return [self.model, self.scaler, *self.optimizers]


def training_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    return device


def keep_freed_memory() -> None:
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


def _optimizers(
    model: nn.Module, schedule: ScheduleConfig, hasty: set[Tensor]
) -> list[torch.optim.Optimizer]:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    if schedule.optimizer == "adamw":
        groups = [{"params": trained, "pace": 1}]
        return [torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)]
    dense = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
    groups = [
        {"params": [w for w in trained if w not in dense and w not in hasty], "pace": 1},
        {"params": [w for w in trained if w in hasty], "pace": HASTE},
    ]
    return [
        torch.optim.AdamW(groups, weight_decay=0, fused=True),
        torch.optim.Muon(
            [{"params": [w for w in trained if w in dense], "pace": 1}],
            weight_decay=schedule.weight_decay,
            momentum=0.9,
            adjust_lr_fn="match_rms_adamw",
        ),
    ]
