"""Symmetric InfoNCE between each pair of views, with negatives from every process."""

import zlib

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F

from ..model.matclip import PAIRS, MatCLIP
from .batches import Batch
from .config import LossConfig


def info_nce(logits: Tensor, twins: Tensor, smoothing: float = 0.0) -> Tensor:
    """The positives are on the diagonal. Other pairs marked in `twins` are not negatives."""
    ignored = twins & ~torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    masked = logits.masked_fill(ignored, -torch.inf)
    targets = (1 - smoothing) * logits.diagonal().mean()
    if smoothing:
        targets = targets + smoothing * logits[~ignored].mean()
    return (masked.logsumexp(0).mean() + masked.logsumexp(1).mean()) / 2 - targets


class ContrastiveObjective(nn.Module):
    """The model and its loss as one module, so that DDP sees the whole forward pass."""

    def __init__(self, model: MatCLIP, config: LossConfig) -> None:
        super().__init__()
        self.model, self.config = model, config

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        model, count, full = self.model, len(batch.scans), len(batch.texts)
        with_references = model.config.crystal.reciprocal or any(
            getattr(self.config, pair) for pair in PAIRS if "reference" in pair
        )
        patterns = torch.cat([batch.scans, batch.references]) if with_references else batch.scans
        features = model.pattern(patterns)
        embeddings = model.pattern_head(features)
        views = {
            "pattern": embeddings[:count],
            "reference": embeddings[count : 2 * count],
            "crystal": model.encode_crystal(batch.graphs, features[count : count + full]),
            "text": model.encode_text(batch.texts),
        }
        wordings = batch.phases.new_tensor([zlib.crc32(text.encode()) for text in batch.texts])
        gather = from_all_processes if self.training else torch.clone
        losses = {}
        for pair in PAIRS:
            if not getattr(self.config, pair):
                continue
            a, b = (views[name] for name in pair.split("_"))
            size = min(len(a), len(b))
            twins = _equal_pairs(gather(batch.phases[:size]))
            if "text" in pair:
                twins |= _equal_pairs(gather(wordings))
            a, b = gather(a[:size]), gather(b[:size])
            with torch.autocast(a.device.type, enabled=False):
                logits = F.linear(model.logit_scale(pair) * a, b)
                losses[pair] = info_nce(logits, twins, self.config.label_smoothing)
        if len(look_alikes := embeddings[2 * count :]):
            # Random negatives never come close enough to teach how exactly a cell must match.
            lead = (views["pattern"] * (views["reference"] - look_alikes)).sum(dim=1)
            losses["look_alike"] = F.softplus(-model.logit_scale("pattern_reference") * lead).mean()
        total = sum(getattr(self.config, pair) * loss for pair, loss in losses.items())
        return losses | {"total": torch.as_tensor(total)}


def from_all_processes(values: Tensor) -> Tensor:
    if not distributed.is_initialized():
        return values
    count = distributed.get_world_size()
    parts = [torch.empty_like(values) for _ in range(count)]
    distributed.all_gather(parts, values.detach().contiguous())
    if values.requires_grad:
        # Every process computes the whole loss but owns one part of its gradient. DDP averages
        # those parts, so each is scaled up to make the average their sum.
        parts[distributed.get_rank()] = values * count - values.detach() * (count - 1)
    return torch.cat(parts)


def _equal_pairs(labels: Tensor) -> Tensor:
    return labels[:, None] == labels
