"""Recall at 10 and latency of the vector index, at a size that no catalogue here reaches.

    python benchmarks/scale.py [--count 2000000]

The vectors are the catalogue's structure embeddings, each scattered by as much as it differs from
its nearest neighbours. A copy inherits its entry's elements, so filters follow the clusters as
real ones do. Queries are embeddings of entries that were left out, from all three views.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matclip.api import Library
from matclip.index.filters import share_of
from matclip.index.generation import Generation
from matclip.index.vectors import MODALITIES, VectorIndex, write_index

QUERIES, BLOCK = 60, 100_000


def grown(generation: Generation, parents: np.ndarray, random: np.random.Generator) -> np.ndarray:
    index, everything = generation.indexes["structure"], np.ones(len(generation), bool)
    sample = index.vectors(random.choice(len(generation), 200))
    steps = np.concatenate(
        [index.vectors(index.search(v, 11, everything)[0][1:]) - v for v in sample]
    )
    spread = np.linalg.qr(steps / np.sqrt(len(steps)), "r").astype(np.float32)
    vectors = index.vectors(parents)
    for block in np.array_split(vectors, len(vectors) // BLOCK + 1):
        block += random.standard_normal((len(block), len(spread)), np.float32) @ spread
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return vectors


def filters(generation: Generation) -> Iterator[tuple[str, np.ndarray]]:
    yield "none", np.ones(len(generation), bool)
    yield "without O", share_of(generation, ["O"]) == 0
    yield "with Li", share_of(generation, ["Li"]) > 0
    yield "hexagonal", np.isin(generation["spacegroup"], range(168, 195))
    yield "gap above 2 eV", generation["band_gap"] > 2
    yield "only Li, Fe, P, O", share_of(generation, ["Li", "Fe", "P", "O"]) > 0.99


def main(count: int) -> None:
    generation, random = Library().searchable.generation, np.random.default_rng(0)
    asked, rest = np.split(random.permutation(len(generation)), [QUERIES])
    parents = np.sort(random.choice(rest, count))
    queries = np.concatenate([generation.indexes[name].vectors(asked) for name in MODALITIES])
    with tempfile.TemporaryDirectory() as folder:
        vectors, start = grown(generation, parents, random), time.perf_counter()
        write_index(vectors, Path(folder, "vectors.faiss"))
        del vectors
        print(f"{count:,} vectors, indexed in {time.perf_counter() - start:.0f} s")
        index = VectorIndex(Path(folder, "vectors.faiss"))
        print(f"{'filter':20}   share  recall      ms  exact ms")
        for name, mask in filters(generation):
            allowed, found, times = mask[parents], [], []
            for exact in (False, True):
                start = time.perf_counter()
                found.append([set(index.search(q, 10, allowed, exact)[0]) for q in queries])
                times.append((time.perf_counter() - start) * 1e3 / len(queries))
            recall = np.mean([len(a & b) / len(b) for a, b in zip(*found, strict=True)])
            print(f"{name:20} {allowed.mean():7.3f} {recall:7.3f} {times[0]:7.1f} {times[1]:9.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2_000_000)
    main(parser.parse_args().count)
