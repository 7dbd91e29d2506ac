"""Measures a checkpoint on materials that it was not trained on."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import torch

from ..materials.crystal import CRYSTAL_SYSTEMS
from ..materials.description import Facts, published_sentences
from ..materials.errors import InputError
from ..model.embedder import Embedder
from ..model.rendering import reference_patterns
from .dataset import Dataset

GALLERY_SIZE = 976  # as in the published protocol
DEPTHS = (1, 5, 10)
ZERO_SHOT_LABELS = {
    "crystal system": list(CRYSTAL_SYSTEMS),
    "metal or not": ["metal", "non-metal"],
    "magnetic or not": ["magnetic", "non-magnetic"],
}

Figures = dict[str, float]


@dataclass(frozen=True, eq=False)
class Evaluation:
    protocol: str
    facts: list[Facts]
    vectors: dict[str, np.ndarray]  # by view
    retrieval: dict[str, Figures]  # by direction or baseline
    zero_shot: dict[str, Figures]  # by task


def evaluate(dataset: Dataset, embedder: Embedder) -> Evaluation:
    rows, protocol = _test_rows(dataset)
    facts, lines = [dataset.facts[row] for row in rows], dataset.lines[rows]
    q, intensity = (torch.from_numpy(lines[name].copy()) for name in ("q", "intensity"))
    patterns = reference_patterns(q, intensity, torch.zeros(len(rows)), published=True)
    vectors = {
        "crystal": embedder.structures(dataset.graphs, dataset.lines, rows),
        "pattern": embedder.patterns(patterns.numpy()),
        "text": embedder.texts([" ".join(published_sentences(one)) for one in facts]),
    }
    retrieval = {
        f"{a} → {b}": retrieval_figures(vectors[a] @ vectors[b].T)
        for a, b in permutations(vectors, 2)
    }
    amounts = np.array(
        [[dataset.amounts[row].get(s, 0) for s in dataset.table.symbols] for row in rows], float
    )
    for name, values in (("formula", amounts), ("elements", np.sign(amounts))):
        unit = values / np.linalg.norm(values, axis=1, keepdims=True)
        retrieval[f"composition only, by {name} (text ↔ crystal)"] = retrieval_figures(
            (unit @ unit.T).round(6), True
        )
    retrieval["random"] = retrieval_figures(np.zeros((len(rows), len(rows))), True)
    return Evaluation(protocol, facts, vectors, retrieval, _zero_shot(embedder, facts, vectors))


def retrieval_figures(similarity: np.ndarray, break_ties: bool = False) -> Figures:
    """The right answers are on the diagonal. A tie is a miss, unless it is broken by chance."""
    own = similarity.diagonal()[:, None]
    ahead, tied = (similarity > own).sum(axis=1), (similarity == own).sum(axis=1)
    ranks = np.arange(1, len(similarity) + 1)
    first = ahead + 1 if break_ties else ahead + tied
    chances = (ranks >= first[:, None]) & (ranks <= (ahead + tied)[:, None])
    chances = (chances / chances.sum(axis=1, keepdims=True)).mean(axis=0)
    return {f"R@{k}": float(chances[:k].sum()) for k in DEPTHS} | {
        "MRR": float(chances @ (1 / ranks))
    }


def _test_rows(dataset: Dataset) -> tuple[np.ndarray, str]:
    if len(rows := dataset.rows("stable_split", "test")) > 1:
        return rows, "the stable test materials of the published protocol"
    for split in ("test", "val"):
        rows = dataset.rows("split", split)
        rows = rows[np.unique(dataset.columns["phase"][rows], return_index=True)[1]]
        if len(rows) > 1:
            sample = np.random.default_rng(0).permutation(rows)[:GALLERY_SIZE]
            return sample, f"phases of this catalogue's {split} split"
    raise InputError("The catalogue has too few held-out materials to evaluate on. Import more.")


def _zero_shot(
    embedder: Embedder, facts: list[Facts], vectors: dict[str, np.ndarray]
) -> dict[str, Figures]:
    truths = {
        "crystal system": [one.system for one in facts],
        "metal or not": [
            one.conduction and ("metal" if one.conduction == "metal" else "non-metal")
            for one in facts
        ],
        "magnetic or not": [one.magnetism for one in facts],
    }
    figures = {}
    for task, labels in ZERO_SHOT_LABELS.items():
        known = [n for n, truth in enumerate(truths[task]) if truth]
        if not known:
            continue
        classes = np.array([labels.index(truths[task][n]) for n in known])
        figures[task] = {
            f"from {view}": float(
                np.mean(
                    embedder.label_probabilities(
                        vectors[view][known], labels, f"{view}_text"
                    ).argmax(1)
                    == classes
                )
            )
            for view in ("crystal", "pattern")
        } | {"majority class": float(np.bincount(classes).max() / len(classes))}
    return figures
