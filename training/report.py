"""Writes an evaluation as Markdown, JSON and pictures."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from ..materials.crystal import CRYSTAL_SYSTEMS
from .evaluation import Evaluation, Figures
from .loop import HISTORY_FILE


def write_report(evaluation: Evaluation, checkpoint: Path, out: Path) -> str:
    out.mkdir(parents=True, exist_ok=True)
    count = len(evaluation.facts)
    parts = [
        "# Evaluation",
        f"On {count} held-out materials: {evaluation.protocol}. Patterns have Gaussian "
        "peaks of σ 0.3°, texts follow the published template, and a tie counts as a miss.",
        "## Retrieval",
        _table(evaluation.retrieval),
        "A pattern states no composition, so with patterns the composition baselines equal random.",
        "## Zero-shot accuracy",
        _table(evaluation.zero_shot),
        "## Embeddings",
        "![A t-SNE map of the three views](embeddings.png)",
    ]
    _plot_map(evaluation, out / "embeddings.png")
    if (checkpoint / HISTORY_FILE).exists():
        history = json.loads((checkpoint / HISTORY_FILE).read_bytes())
        _plot_losses(history["epochs"], out / "training.png")
        parts += ["## Training", _training_summary(history), "![Losses by epoch](training.png)"]
    figures = {
        "materials": count,
        "retrieval": evaluation.retrieval,
        "zero_shot": evaluation.zero_shot,
    }
    (out / "figures.json").write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")
    report = "\n\n".join(parts) + "\n"
    (out / "README.md").write_text(report, encoding="utf-8")
    return report


def _table(rows: dict[str, Figures]) -> str:
    names = list(next(iter(rows.values())))
    lines = [["", *names], ["---"] * (len(names) + 1)]
    lines += [[label, *(f"{row[name]:.3f}" for name in names)] for label, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _training_summary(history: dict[str, Any]) -> str:
    seconds, samples = (
        sum(epoch[key] for epoch in history["epochs"]) for key in ("seconds", "samples")
    )
    return (
        f"{len(history['epochs'])} epochs drawn from {history['materials']:,} materials, in "
        f"{seconds / 60:.0f} minutes on {history['processes']} × {history['device']}: "
        f"{samples / seconds:,.0f} samples a second."
    )


def _plot_losses(epochs: list[dict[str, Any]], path: Path) -> None:
    pairs = [name for name in epochs[0]["train"] if name != "total"]
    figure = Figure(figsize=(2.8 * len(pairs), 3), layout="constrained")
    for axes, pair in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        for split, style in (("train", "-"), ("val", "--")):
            axes.plot(
                range(1, len(epochs) + 1),
                [epoch[split][pair] for epoch in epochs],
                style,
                label=split,
            )
        axes.set(title=pair.replace("_", " ↔ "), xlabel="epoch", yscale="log")
    figure.axes[0].legend(frameon=False)
    figure.savefig(path, dpi=110)


def _plot_map(evaluation: Evaluation, path: Path) -> None:
    # Each view sits in its own cone of the sphere. Centring shows what they agree on.
    centred = np.concatenate(
        [vectors - vectors.mean(axis=0) for vectors in evaluation.vectors.values()]
    )
    layout = TSNE(metric="cosine", perplexity=min(30, len(centred) / 4), random_state=0)
    points = layout.fit_transform(centred).reshape(len(evaluation.vectors), -1, 2)
    systems = np.array([facts.system for facts in evaluation.facts])
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    panels = figure.subplots(1, len(points), sharex=True, sharey=True)
    for axes, view, own in zip(panels, evaluation.vectors, points, strict=True):
        for system, marker in zip(CRYSTAL_SYSTEMS, "x+sD^vo", strict=True):
            axes.scatter(
                *own[systems == system].T, s=9, marker=marker, linewidths=0.7, label=system
            )
        axes.set(title=view, xticks=[], yticks=[])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    figure.savefig(path, dpi=110)
