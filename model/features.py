"""Turns real numbers into features that a network can compare finely."""

import torch
from torch import Tensor

FREQUENCIES = 12
FEATURES_PER_VALUE = 2 * FREQUENCIES + 1


def fourier_features(values: Tensor) -> Tensor:
    """(..., n) to (..., n × FEATURES_PER_VALUE), resolving differences down to about 0.03."""
    phases = values[..., None] * torch.logspace(-0.2, 1.55, FREQUENCIES, device=values.device)
    return torch.cat([values[..., None] / 2, phases.sin(), phases.cos()], dim=-1).flatten(-2)
