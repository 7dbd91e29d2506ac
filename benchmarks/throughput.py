"""Encoding and training speed of the default model, on the GPU where there is one."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matclip.api import Library
from matclip.materials.description import describe
from matclip.model.graphs import Graphs
from matclip.training.config import read_config
from matclip.training.dataset import load_dataset
from matclip.training.loop import Trainer
from matclip.training.prepare import prepare
from tqdm import tqdm

ENCODED, TRAINING_STEPS = 512, 3


def throughput_rows(library: Library, folder: Path) -> Iterator[dict[str, Any]]:
    generation, embedder = library.searchable.generation, library.embedder
    device = embedder.model.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    rows = np.random.default_rng(0).choice(len(generation), ENCODED)
    entries, lines = [generation.entry(row) for row in rows], generation.lines[rows]
    graphs, texts = Graphs.of([e.cell for e in entries]), [describe(e.facts()) for e in entries]
    for task, encode in {
        "Encoding structures": lambda: embedder.structures(graphs, lines),
        "Encoding patterns": lambda: embedder.expected_patterns(
            lines, generation["from_dft"][rows]
        ),
        "Encoding texts": lambda: embedder.texts(texts),
    }.items():
        encode()
        start = time.perf_counter()
        encode()  # it returns a NumPy array, so the device has finished
        yield {"task": task, "device": name, "a second": ENCODED / (time.perf_counter() - start)}

    prepare(library.catalogue, folder)
    config = read_config("default")
    data = replace(
        config.data, epoch_size=TRAINING_STEPS * config.data.batch_size, validation_size=64
    )
    trainer = Trainer(replace(config, data=data), load_dataset(folder), device)
    _, warm = (trainer.train_epoch(tqdm(disable=True)) for _ in range(2))
    yield {"task": "Training", "device": name, "a second": warm["samples"] / warm["seconds"]}
