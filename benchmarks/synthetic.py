"""Writes seeded, simulated scans of kinds that the measured benchmark lacks.

    python benchmarks/synthetic.py FOLDER [--seed N] [--count N]

The lines come from pymatgen and the peaks from SciPy's Voigt profile, so the fit shares no code
with what it is tested on. Phases are real ones from the catalogue, with their cells strained.
"""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matclip.api import Library
from matclip.index.entry import Entry
from matclip.materials.composition import composition_distance
from matclip.materials.elements import element_table
from matclip.materials.lines import line_similarity
from matclip.materials.pymatgen_bridge import to_pymatgen
from matclip.materials.radiation import ANODES
from matclip.materials.reflections import q_of, two_theta_of
from pymatgen.analysis.diffraction.xrd import XRDCalculator
from scipy.special import voigt_profile


@dataclass(frozen=True)
class Kind:
    radiations: tuple[str | float, ...] = ("Cu",)
    span: tuple[float, float] = (10, 80)  # degrees with Cu Kα
    grain_nm: tuple[float, float] = (40, 300)
    phases: tuple[int, int] = (1, 1)
    points: int | None = None  # by default, a step of 0.02° with Cu Kα
    invented: bool = False  # the cell is stretched until no catalogue has such a phase


KINDS = {
    "other wavelengths": Kind(radiations=("Co", "Mo", "Cr", "Fe", 0.4139, 0.7)),
    "nanocrystals": Kind(grain_nm=(4, 12)),
    "short ranges": Kind(span=(20, 45)),
    "2 to 3 phases": Kind(radiations=("Cu", "Co", "Mo"), phases=(2, 3)),
    "5 to 7 phases": Kind(phases=(5, 7)),
    "amorphous": Kind(radiations=("Cu", "Co"), phases=(0, 0)),
    "absent": Kind(invented=True),
}


def phase_profile(
    entry: Entry,
    angles: np.ndarray,
    radiation: str | float,
    grain_nm: float,
    random: np.random.Generator,
) -> np.ndarray:
    """The pattern of a unit mass of the phase."""
    anode = ANODES.get(str(radiation))
    wavelength = anode.alpha1 if anode else float(radiation)
    structure = to_pymatgen(entry.cell.crystal)
    from_dft = entry.provenance.method == "dft"
    stretch = random.normal(-0.007, 0.006) if from_dft else random.normal(0, 0.001)
    along_c = random.normal(0, 0.006 if from_dft else 0.001) * (entry.cell.spacegroup < 195)
    lattice = structure.lattice.matrix @ np.diag(1 + stretch + np.array([0, 0, along_c]))
    structure = type(structure)(lattice, structure.species_and_occu, structure.frac_coords)
    damping = dict.fromkeys((e.symbol for e in structure.composition), random.uniform(0.3, 1.2))
    calculator = XRDCalculator(wavelength, debye_waller_factors=damping)
    lines = calculator.get_pattern(structure, scaled=False, two_theta_range=(0.1, angles[-1] + 1))
    areas = lines.y / (structure.volume * float(structure.composition.weight))
    areas = areas * np.exp(random.normal(0, random.uniform(0.03, 0.25), len(areas)))
    profile = np.zeros(len(angles))
    for emitted, share in [(wavelength, 1), *([(anode.alpha2, 0.5)] if anode else [])]:
        for centre, area in zip(
            two_theta_of(q_of(lines.x, wavelength), emitted), areas, strict=True
        ):
            theta = np.radians(centre / 2)
            scherrer = np.degrees(0.9 * wavelength / (10 * grain_nm * np.cos(theta)))
            instrument = 0.025 * wavelength / 1.54 * (1 + np.tan(theta))
            profile += share * area * voigt_profile(angles - centre, instrument, scherrer / 2)
    return profile


def write_cases(
    library: Library, folder: Path, seed: int, count: int, kinds: dict[str, Kind] = KINDS
) -> None:
    random, searchable = np.random.default_rng(seed), library.searchable
    generation, symbols = searchable.generation, element_table().symbols
    real = generation["observed"] & (
        generation["ambient"] | (generation["energy_above_hull"] < 0.01)
    )
    real &= (generation["volume"] < 600) & (generation["element_rarity"] < 7)
    odds = real * np.where(generation["from_dft"], 0.1, 1 / generation["ambient_entries"].clip(1))
    odds = odds * np.where(generation["phase_name"] != "", 3, 1)
    folder.mkdir(parents=True, exist_ok=True)
    cases = []
    for name, kind in kinds.items():
        for _ in range(count):
            radiation = kind.radiations[random.integers(len(kind.radiations))]
            wavelength = ANODES[radiation].alpha1 if isinstance(radiation, str) else radiation
            low, high = two_theta_of(q_of(np.array(kind.span), 1.5406), wavelength)
            angles = np.arange(low, min(high, 150), 0.02 * wavelength / 1.54)
            angles = np.linspace(low, high, kind.points) if kind.points else angles
            size = random.integers(kind.phases[0], kind.phases[1] + 1)
            rows = random.choice(len(odds), size, replace=False, p=odds / odds.sum())
            weights = random.dirichlet(np.full(size, 4.0)) if size else np.zeros(0)
            displaced = angles - random.normal(0, 0.03) * wavelength / 1.54
            peaks = np.zeros(len(angles))
            for row, weight in zip(rows, weights, strict=True):
                grain = random.uniform(*kind.grain_nm)
                entry = generation.entry(row)
                entry = _stretched(entry, random) if kind.invented else entry
                peaks += weight * phase_profile(entry, displaced, radiation, grain, random)
            q = q_of(angles, wavelength)
            halo = np.exp(-(((q - random.uniform(0.2, 0.4)) / random.uniform(0.03, 0.08)) ** 2))
            background = 1 + 2 * np.exp(-8 * q) + halo * random.uniform(0, 1 if size else 5)
            expected = peaks / (peaks.max() or 1) + 10 ** random.uniform(-2.2, -1) * background
            counts = random.poisson(expected * 10 ** random.uniform(3.3, 4.7))
            file = f"synthetic-{len(cases):03}.xy"
            np.savetxt(folder / file, np.column_stack([angles, counts]), "%.5f %d")
            present = generation.fractions[:, rows].max(axis=1, initial=0) > 0
            phases = [
                {"accept": _same_phase(library, row), "weight_percent": round(100 * weight, 1)}
                for row, weight in zip(rows, weights, strict=True)
            ]
            cases.append(
                {
                    "file": file,
                    "kind": "absent"
                    if kind.invented
                    else ("amorphous", "single", "mixture")[min(size, 2)],
                    "set": name,
                    "origin": " + ".join(generation["formula"][rows]) or file,
                    "wavelength": radiation,
                    "elements": [symbols[z] for z in np.flatnonzero(present)],
                    "phases": [] if kind.invented else phases,
                }
            )
    (folder / "xrd.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))


def _stretched(entry: Entry, random: np.random.Generator) -> Entry:
    crystal, factors = entry.cell.crystal, random.permutation(3) * 0.17 + random.uniform(0.9, 1, 3)
    crystal = replace(crystal, lattice=crystal.lattice * factors)
    return replace(entry, cell=replace(entry.cell, crystal=crystal))


def _same_phase(library: Library, row: int) -> list[str]:
    """The entry's phase, and other cells of its composition whose pattern is the same."""
    generation = library.searchable.generation
    near = np.flatnonzero(generation.fractions[generation.fractions[:, row] > 0].sum(axis=0) > 0.98)
    near = near[
        composition_distance(generation.fractions[:, near].T, generation.fractions[:, row]) < 0.02
    ]
    spacing = -3 * np.log(generation.lines[[row, *near]]["q"][:, 0])
    twins = [
        other
        for other, own in zip(near, spacing[1:], strict=True)
        if abs(own - spacing[0]) < 0.08
        and line_similarity(generation.lines[[row, other]], np.array([spacing[0], own])) > 0.97
    ]
    return generation["id"][
        np.isin(generation["phase"], generation["phase"][[row, *twins]])
    ].tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=30, help="scans of each kind")
    arguments = parser.parse_args()
    write_cases(Library(), arguments.folder, arguments.seed, arguments.count)
