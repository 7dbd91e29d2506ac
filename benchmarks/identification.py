"""Scores a folder of labelled scans through Python, beside a plain cosine and the embedding alone.

    python benchmarks/identification.py CASES_FOLDER [--retrieval-only]

Top-1 and top-10 are for one-phase scans with no elements given. F1 is for all scans with phases.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from baselines import BruteForce
from cases import Case, read_cases
from matclip.api import Library
from matclip.index.pattern_search import embed_scan
from matclip.index.shortlist import RETRIEVED
from matclip.materials.mixture import Mixture
from matclip.materials.preparation import prepare
from matclip.materials.radiation import parse_wavelength
from tqdm import tqdm


def retrieval(library: Library, baseline: BruteForce, case: Case) -> dict[str, float]:
    searchable = library.searchable
    generation, (accepted,) = searchable.generation, case.accepted
    everything, figures = np.ones(len(generation), bool), {}
    wavelength = parse_wavelength(case.wavelength)
    query = embed_scan(library.embedder, case.scan(), wavelength)
    for suffix, allowed in (("", everything), (", DFT cells only", generation["from_dft"])):
        if not np.isin(generation["id"][allowed], list(accepted)).any():
            continue
        rankings = {
            "cosine": baseline.cosine(case.scan(), wavelength, allowed),
            "embedding": generation.nearest_phases("xrd", query, RETRIEVED, allowed)[0],
        }
        for name, rows in rankings.items():
            for depth in (1,) if suffix else (1, 10, RETRIEVED):
                hit = not accepted.isdisjoint(generation["id"][rows[:depth]])
                figures[f"{name} top-{depth}{suffix}"] = hit
    if prepared := prepare(case.scan(), wavelength):
        mixture = Mixture(prepared)
        starts = searchable.shortlister.shortlist(mixture, mixture.leftover(), everything, 14)
        figures["among those fitted"] = any(generation["id"][s.row] in accepted for s in starts)
    return figures


def identification(library: Library, case: Case) -> dict[str, float]:
    scan, figures = case.scan(), {}
    for name, elements in (("blind", []), ("elements", case.elements)):
        result = library.identify(scan, wavelength=case.wavelength, elements=elements, max_phases=7)
        if not case.accepted:
            return {"called with confidence": result.confidence >= 0.9}
        paired = [next((p for p in result.phases if p.id in ids), None) for ids in case.accepted]
        figures[f"{name} F1"] = 2 * sum(map(bool, paired)) / (len(paired) + len(result.phases))
        if case.kind == "single":
            figures[f"{name} top-1"] = any(m.id in case.accepted[0] for m in result.matches[:1])
        elif elements and None not in case.weights:
            found = [100 * phase.weight_fraction if phase else 0 for phase in paired]
            figures["weight error"] = np.abs(np.subtract(found, case.weights)).mean()
    return figures


def training_status(library: Library, case: Case) -> str:
    """A measured entry follows its formula's split, which its DFT twins show."""
    searchable = library.searchable
    entries = [
        searchable.generation.entry(searchable.generation.row_of(name)) for name in case.accepted[0]
    ]
    held_out = any(entry.provenance.split in ("val", "test") for entry in entries)
    return "formula held out" if held_out else "formula in training"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--retrieval-only", action="store_true", help="and group by training split")
    arguments, library = parser.parse_args(), Library()
    baseline, table = (
        BruteForce(library.searchable.generation),
        defaultdict(lambda: defaultdict(list)),
    )
    for case in tqdm(read_cases(arguments.folder)):
        figures = retrieval(library, baseline, case) if case.kind == "single" else {}
        if not arguments.retrieval_only:
            figures, groups = figures | identification(library, case), [case.group]
        else:
            groups = ["all", training_status(library, case)] if figures else []
        for group in groups:
            for name, value in figures.items():
                table[group][name].append(value)
    for group, figures in table.items():
        means = (f"{name} {np.mean(values):.2f}" for name, values in figures.items())
        print(f"{group} ({max(map(len, figures.values()))} scans):", "; ".join(means))
