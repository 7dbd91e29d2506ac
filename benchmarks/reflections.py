"""Times our reflection calculator beside pymatgen's, on a seeded sample of the catalogue.

python benchmarks/reflections.py
"""

import time

import numpy as np
from matclip.api import Library
from matclip.materials.pymatgen_bridge import to_pymatgen
from matclip.materials.reflections import CU_K_ALPHA1, compute_reflections, q_of
from pymatgen.analysis.diffraction.xrd import XRDCalculator

COUNT = 200

if __name__ == "__main__":
    catalogue = Library().catalogue
    keys = np.random.default_rng(0).permutation(catalogue.keys_and_digests()[:, 0])[:COUNT]
    cells = [entry.cell for entry in catalogue.entries(keys)]
    q_max, calculator, times = float(q_of(90, CU_K_ALPHA1)), XRDCalculator(CU_K_ALPHA1), []
    compute_reflections(cells[0], q_max)
    for cell in cells:
        structure, start = to_pymatgen(cell.crystal), time.perf_counter()
        compute_reflections(cell, q_max).intensities(CU_K_ALPHA1)
        middle = time.perf_counter()
        calculator.get_pattern(structure)
        times.append((middle - start, time.perf_counter() - middle))
    ours, theirs = 1e3 * np.median(times, axis=0)
    ratio = np.median([b / a for a, b in times])
    print(f"median ms: ours {ours:.3f}, pymatgen {theirs:.1f}; median ratio {ratio:.0f}")
