"""Our searches and simulation beside other tools', on the same inputs and in one process."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from baselines import BruteForce
from cases import Case
from matclip.api import Library
from matclip.materials.crystal import StandardCell
from matclip.materials.pymatgen_bridge import from_pymatgen, to_pymatgen
from matclip.materials.radiation import parse_wavelength
from matclip.materials.reflections import CU_K_ALPHA1, compute_reflections, q_of
from pymatgen.analysis.diffraction.xrd import XRDCalculator
from pymatgen.analysis.structure_matcher import StructureMatcher
from pymatgen.core import Structure
from xrd_rust_calculator import XRDCalculatorRust

SAMPLE = 60
SAME_PROFILE = 0.99

Row = dict[str, Any]


def race(
    task: str, inputs: Sequence[Any], tools: dict[str, Callable], is_right: Callable
) -> Iterator[Row]:
    """The second of two passes is timed. `is_right` takes an input's place and an answer."""
    for name, tool in tools.items():
        for given in inputs:
            tool(given)
        times, right = [], []
        for place, given in enumerate(inputs):
            start = time.perf_counter()
            answer = tool(given)
            times.append(1e3 * (time.perf_counter() - start))
            right.append(is_right(place, answer))
        figures = {"median ms": np.median(times), "mean ms": np.mean(times)}
        yield {"task": task, "tool": name, **figures, "right": np.mean(right)}


def simulation(task: str, structures: list[Structure]) -> Iterator[Row]:
    """From a pymatgen structure to lines up to 90°. Right means the same profile as pymatgen's."""

    def ours(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
        crystal = from_pymatgen(structure)
        cell = StandardCell(crystal, 1, np.eye(3, dtype=int), np.arange(len(crystal.numbers)))
        lines = compute_reflections(cell, float(q_of(90, CU_K_ALPHA1)), default_b=0)
        return lines.two_theta(CU_K_ALPHA1), lines.intensities(CU_K_ALPHA1)

    def peer(calculator: Any) -> Callable:
        return lambda structure: ((lines := calculator.get_pattern(structure)).x, lines.y)

    profiles: dict[int, np.ndarray] = {}

    def is_right(place: int, lines: tuple[np.ndarray, np.ndarray]) -> bool:
        profile = np.histogram(lines[0], 900, (0, 90), weights=lines[1])[0]
        profile /= np.linalg.norm(profile)
        return profiles.setdefault(place, profile) @ profile > SAME_PROFILE

    tools = {
        "pymatgen": peer(XRDCalculator(CU_K_ALPHA1)),
        "xrd-rust": peer(XRDCalculatorRust(CU_K_ALPHA1)),
        "xrd-rust, 2 threads": peer(XRDCalculatorRust(CU_K_ALPHA1, parallel=True, num_threads=2)),
        "MatCLIP": ours,
    }
    return race(task, structures, tools, is_right)


def pattern_search(library: Library, cases: list[Case]) -> Iterator[Row]:
    """Top-1 on one-phase scans, with no elements given."""
    generation = library.searchable.generation
    brute, everything = BruteForce(generation), np.ones(len(generation), bool)
    scans = [(case.scan(), parse_wavelength(case.wavelength)) for case in cases]

    def ours(**options: Any) -> Callable:
        def search(given: tuple) -> str | None:
            matches = library.identify(given[0], wavelength=given[1], top_k=1, **options).matches
            return matches[0].id if matches else None

        return search

    tools = {
        "cosine": lambda given: generation["id"][brute.cosine(*given, everything)[0]],
        "strain scan": lambda given: generation["id"][brute.strain_scan(*given, everything)[0]],
        "MatCLIP, embedding": ours(mode="embedding"),
        "MatCLIP, verified": ours(max_phases=1),
    }
    return race("Pattern search", scans, tools, lambda n, found: found in cases[n].accepted[0])


def structure_lookup(library: Library, rows: np.ndarray) -> Iterator[Row]:
    """Finds an entry from a shaken supercell of it. Right means an entry of its phase is found.

    The matcher gets the entries of the query's chemical system for free, ready parsed.
    """
    generation, matcher, queries = library.searchable.generation, StructureMatcher(), []
    for row in rows:
        query = to_pymatgen(generation.entry(row).cell.crystal) * (1, 1, 2)
        present = generation.fractions[:, row] > 0
        system = np.flatnonzero(((generation.fractions > 0) == present[:, None]).all(axis=0))
        others = {other: to_pymatgen(generation.entry(other).cell.crystal) for other in system}
        queries.append((query.perturb(0.003, seed=0), others))

    def ours(given: tuple) -> list[int]:
        matches = library.search_structure(given[0], top_k=1).matches
        return [generation.row_of(match.id) for match in matches if match.identical]

    tools = {
        "StructureMatcher": lambda given: [
            r for r, s in given[1].items() if matcher.fit(given[0], s)
        ],
        "MatCLIP": ours,
    }
    phases = generation["phase"]
    return race("Structure lookup", queries, tools, lambda n, hits: phases[rows[n]] in phases[hits])


def peer_rows(library: Library, cases: list[Case], large: Structure, seed: int) -> Iterator[Row]:
    generation = library.searchable.generation
    rows = np.random.default_rng(seed).permutation(len(generation))[:SAMPLE]
    yield from simulation(
        "Simulation", [to_pymatgen(generation.entry(r).cell.crystal) for r in rows]
    )
    yield from simulation(f"Simulation, {len(large):,} atoms", [large])
    yield from pattern_search(library, [case for case in cases if case.kind == "single"])
    yield from structure_lookup(library, rows)
