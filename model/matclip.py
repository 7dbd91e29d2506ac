"""The three encoders and the heads that project them into one space."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .config import ModelConfig
from .graphs import GraphBatch
from .pattern_encoder import PatternEncoder
from .rendering import reference_patterns
from .tokenizer import Tokenizer

# "reference" is a structure's ideal pattern, which is what the pattern index holds.
PAIRS = ("crystal_text", "crystal_pattern", "pattern_text", "pattern_reference", "reference_text")
OPTIONAL_VIEWS = ("crystal", "text")
FIRST_TEMPERATURE = 0.07
MAX_LOGIT_SCALE = 100


class ProjectionHead(nn.Sequential):
    def __init__(self, inputs: int, config: ModelConfig) -> None:
        super().__init__(
            nn.Linear(inputs, config.head_size),
            nn.BatchNorm1d(config.head_size),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.head_size, config.embedding_size),
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.normalize(super().forward(input).float(), dim=-1)


class MatCLIP(nn.Module):
    """The pattern encoder is always there. The others can be left out of `views`, since their
    libraries take seconds to import."""

    def __init__(
        self, config: ModelConfig, tokenizer: Tokenizer, views: Sequence[str] = OPTIONAL_VIEWS
    ) -> None:
        super().__init__()
        self.config, self.tokenizer = config, tokenizer
        self.pattern = PatternEncoder(config.pattern)
        self.pattern_head = ProjectionHead(self.pattern.output_size, config)
        if "crystal" in views:
            from .crystal_encoder import CrystalEncoder

            self.crystal = CrystalEncoder(config.crystal)
            reciprocal_size = self.pattern.output_size if config.crystal.reciprocal else 0
            self.crystal_head = ProjectionHead(config.crystal.output + reciprocal_size, config)
        if "text" in views:
            from .text_encoder import ChemistryBert, PretrainedText

            text = config.text
            self.text = PretrainedText(text) if text.backbone else ChemistryBert(text, tokenizer)
            self.text_head = ProjectionHead(self.text.output_size, config)
        count = len(PAIRS) if config.temperature_per_pair else 1
        self.log_scales = nn.Parameter(torch.full((count,), -math.log(FIRST_TEMPERATURE)))

    @property
    def device(self) -> torch.device:
        return self.log_scales.device

    def logit_scale(self, pair: str) -> Tensor:
        """The inverse temperature of one of `PAIRS`."""
        scale = self.log_scales[PAIRS.index(pair) % len(self.log_scales)].exp()
        return scale.clamp(max=MAX_LOGIT_SCALE)

    def reference_patterns(self, q: Tensor, intensity: Tensor, computed: Tensor) -> Tensor:
        return reference_patterns(q, intensity, computed, self.config.pattern.axis == "angle")

    def encode_crystal(self, graphs: GraphBatch, reference_features: Tensor) -> Tensor:
        """`reference_features` is what the pattern encoder makes of the crystals' own patterns."""
        features = self.crystal(graphs)
        if self.config.crystal.reciprocal:
            features = torch.cat([features, reference_features], dim=1)
        return self.crystal_head(features)

    def encode_pattern(self, patterns: Tensor) -> Tensor:
        return self.pattern_head(self.pattern(patterns))

    def encode_text(self, texts: Sequence[str]) -> Tensor:
        return self.text_head(self.text(texts))
