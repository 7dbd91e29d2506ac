"""Seeded files, small and large, that nothing was tuned to."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from cases import Case, read_cases
from matclip.api import Library
from matclip.index.structure_types import crystal_from_notation
from matclip.materials.pymatgen_bridge import to_pymatgen
from matclip.materials.structure_files import read_structure
from pymatgen.core import Structure
from synthetic import Kind, write_cases

SYNCHROTRON = 0.4139
KINDS = {
    "one phase": Kind(),
    "mixture": Kind(phases=(3, 3)),
    "synchrotron": Kind((SYNCHROTRON,), (5, 120), (300, 600), (2, 2), points=60_000),
}
SCANS_OF_A_KIND, DISTINCT_IN_BATCH = 5, 100
SESQUIOXIDE = "R -3 c:H | 4.98 4.98 13.43 90 90 120 | Ga 0 0 .3554; O .3049 0 .25"
SPINEL = (
    "F d -3 m:2 | 8.083 8.083 8.083 90 90 90 | Mg .125 .125 .125; Al .5 .5 .5; O .262 .262 .262"
)


@dataclass(frozen=True)
class Workloads:
    scans: dict[str, list[Case]]  # by kind
    batch: list[Case]  # one-phase scans
    small_cif: Path
    large_cif: Path  # 1,000 atoms with no symmetry left
    oxide_cif: Path  # for the conductor model

    @property
    def large_structure(self) -> Structure:
        return to_pymatgen(read_structure(self.large_cif.read_bytes(), None)[0])


def write_workloads(library: Library, folder: Path, seed: int, batch_size: int) -> Workloads:
    write_cases(library, folder / "scans", seed, SCANS_OF_A_KIND, KINDS)
    write_cases(
        library, folder / "batch", seed + 1, min(batch_size, DISTINCT_IN_BATCH), {"": Kind()}
    )
    batch = read_cases(folder / "batch")
    for number in range(len(batch), batch_size):
        shutil.copy(batch[number % len(batch)].path, folder / "batch" / f"again-{number}.xy")
    spinel = to_pymatgen(crystal_from_notation(SPINEL))
    large = (spinel * (3, 3, 2)).perturb(0.2, seed=seed).remove_sites(range(8))
    cells = {
        "small": spinel,
        "large": large,
        "oxide": to_pymatgen(crystal_from_notation(SESQUIOXIDE)),
    }
    for name, structure in cells.items():
        structure.to(folder / f"{name}.cif")
    scans = read_cases(folder / "scans")
    by_kind = {kind: [case for case in scans if case.group == kind] for kind in KINDS}
    return Workloads(by_kind, batch, *(folder / f"{name}.cif" for name in cells))
