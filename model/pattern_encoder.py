"""A 1D ResNet over powder patterns."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..materials import standard_grid
from ..materials.reflections import CU_K_ALPHA1, q_of, two_theta_of
from .config import PatternConfig

BACKGROUND_POOLING = 4
CLIPPING_WINDOWS = (16, 12, 8, 5, 3, 2, 1)  # in pooled points of 0.17°
NOISE_FLOOR = 0.003  # of the highest peak; a bare square root would blow up the noise below it


class LogAxis(nn.Module):
    """Removes the background and rebins to log(1/d), where a uniform strain is a shift."""

    index: Tensor
    fraction: Tensor

    def __init__(self, points: int) -> None:
        super().__init__()
        low, high = q_of(standard_grid.EDGES[[0, -1]], CU_K_ALPHA1)
        edges = two_theta_of(np.geomspace(low, high, points + 1), CU_K_ALPHA1)
        places = (edges - standard_grid.FIRST_ANGLE) / standard_grid.STEP
        index = places.astype(int).clip(0, standard_grid.POINTS - 1)
        self.register_buffer("index", torch.tensor(index), persistent=False)
        self.register_buffer("fraction", torch.tensor(places - index).float(), persistent=False)

    def forward(self, patterns: Tensor) -> Tensor:
        intensity, covered = patterns.unbind(1)
        net = (intensity - _clipped_background(intensity)) * covered
        running = net.cumsum(1)[:, self.index] - net[:, self.index] * (1 - self.fraction)
        binned = running.diff(dim=1).clamp(min=0)
        binned = binned / binned.amax(1, keepdim=True).clamp(min=1e-12)
        roots = (binned + NOISE_FLOOR).sqrt() - NOISE_FLOOR**0.5
        roots = F.normalize(roots, dim=1) * roots.shape[1] ** 0.5
        return torch.stack([roots, 1 - covered[:, self.index[:-1]]], dim=1)


def _clipped_background(intensity: Tensor) -> Tensor:
    """SNIP, here in torch so that simulated and measured patterns lose exactly the same."""
    level = F.avg_pool1d(intensity[:, None], BACKGROUND_POOLING)
    level = F.avg_pool1d(F.pad(level, (1, 1), mode="replicate"), 3, 1)
    for window in CLIPPING_WINDOWS:
        padded = F.pad(level, (window, window), mode="replicate")
        level = torch.minimum(level, (padded[..., : -2 * window] + padded[..., 2 * window :]) / 2)
    return level[:, 0].repeat_interleave(BACKGROUND_POOLING, dim=1)


class AngleAxis(nn.Module):
    """The published input: even steps in 2θ, scaled to a highest peak of 1."""

    def __init__(self, points: int) -> None:
        super().__init__()
        self.points = points

    def forward(self, patterns: Tensor) -> Tensor:
        pooled = F.adaptive_avg_pool1d(patterns[:, :1] * patterns[:, 1:], self.points)
        return pooled / pooled.amax(2, keepdim=True).clamp(min=1e-12)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    # A 2D convolution of height 1, because only those have fast channels-last kernels on CPUs.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, kernel // 2), bias=False),
        nn.BatchNorm2d(outputs),
    )


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolution(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            _convolution(outputs, outputs, 3),
        )
        same_shape = inputs == outputs and stride == 1
        self.skip = nn.Identity() if same_shape else _convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.skip(x), inplace=True)


class PositionMixer(nn.Module):
    """Dense layers over every position, where average pooling would forget where the peaks are."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gather = nn.Linear(inputs, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        gathered = self.gather(x.permute(0, 2, 3, 1).flatten(1))
        return gathered + self.mix(gathered)


class PatternEncoder(nn.Module):
    def __init__(self, config: PatternConfig) -> None:
        super().__init__()
        logarithmic = config.axis == "log"
        self.axis = LogAxis(config.points) if logarithmic else AngleAxis(config.points)
        width, length = config.stages[0], config.points // config.stem_stride
        layers = [
            _convolution(2 if logarithmic else 1, width, config.stem_kernel, config.stem_stride),
            nn.ReLU(inplace=True),
        ]
        for stage, outputs in enumerate(config.stages):
            for block in range(config.blocks):
                stride = 2 if stage and not block else 1
                layers.append(ResidualBlock(width, outputs, stride))
                width, length = outputs, length // stride
        self.resnet = nn.Sequential(*layers)
        if config.pooling == "positions":
            self.output_size = config.output
            self.pool = PositionMixer(width * length, config.output)
        else:
            self.output_size = width
            self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())

    def forward(self, patterns: Tensor) -> Tensor:
        """From (batch, 2, POINTS) on the standard grid to (batch, output_size)."""
        with torch.autocast(patterns.device.type, enabled=False):
            x = self.axis(patterns)[:, :, None]
        return self.pool(self.resnet(x.contiguous(memory_format=torch.channels_last)))
