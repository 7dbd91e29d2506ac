"""Transformers over text: a small BERT of our own, or a pretrained one chosen by name."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from .config import TextConfig
from .features import FEATURES_PER_VALUE, fourier_features
from .tokenizer import UNKNOWN, Token, Tokenizer

BUCKET = 128  # texts of similar length run together, so that little of the work is padding


class ChemistryBert(nn.Module):
    def __init__(self, config: TextConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer, self.max_tokens = tokenizer, config.max_tokens
        self.output_size = config.width
        bert_config = BertConfig(
            vocab_size=len(tokenizer.vocabulary),
            hidden_size=config.width,
            num_hidden_layers=config.layers,
            num_attention_heads=config.heads,
            intermediate_size=2 * config.width,
            max_position_embeddings=config.max_tokens,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
            initializer_range=0.05,
        )
        self.bert = BertModel(bert_config, add_pooling_layer=False)
        self.bert.set_attn_implementation("eager")  # faster than fused on texts this short
        self.values = nn.Linear(2 * FEATURES_PER_VALUE, 2 * config.width)
        nn.init.normal_(self.values.weight, std=0.1)

    def forward(self, texts: Sequence[str]) -> Tensor:
        rows = [self.tokenizer.tokens(text)[: self.max_tokens] for text in texts]
        order = np.argsort([len(row) for row in rows], kind="stable")
        buckets = np.split(order, range(BUCKET, len(order), BUCKET))
        features = torch.cat([self._encode([rows[i] for i in bucket]) for bucket in buckets])
        return features[torch.from_numpy(order.argsort())]

    def _encode(self, rows: list[list[Token]]) -> Tensor:
        known = self.tokenizer.ids
        table = np.zeros((len(rows), max(map(len, rows)), 4), np.float32)
        for line, row in zip(table, rows, strict=True):
            line[: len(row)] = [
                (known.get(name, known[UNKNOWN]), first is not None, first or 0, second)
                for name, first, second in row
            ]
        columns = torch.from_numpy(table).to(self.values.weight.device)
        ids, present = columns[..., 0].long(), columns[..., :1] > 0
        values = self.values(fourier_features(columns[..., 2:])) * columns[..., 1:2]
        scale, shift = values.chunk(2, dim=-1)
        words = self.bert.get_input_embeddings()(ids) * (1 + scale) + 0.1 * shift
        states = self.bert(inputs_embeds=words, attention_mask=present[..., 0]).last_hidden_state
        return (states * present).sum(1) / present.sum(1)


class PretrainedText(nn.Module):
    """The [CLS] state of a BERT-like model. Its frozen weights stay out of the checkpoint."""

    def __init__(self, config: TextConfig) -> None:
        super().__init__()
        from transformers import AutoModel, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(config.backbone)
        self.bert = AutoModel.from_pretrained(config.backbone, add_pooling_layer=False)
        self.max_tokens, self.output_size = config.max_tokens, self.bert.config.hidden_size
        if config.frozen_layers:
            self.bert.embeddings.requires_grad_(False)
            self.bert.encoder.layer[: config.frozen_layers].requires_grad_(False)

    def forward(self, texts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer(
            list(texts),
            padding=True,
            truncation=True,
            max_length=self.max_tokens,
            return_tensors="pt",
        )
        return self.bert(**tokens.to(self.bert.device)).last_hidden_state[:, 0]
