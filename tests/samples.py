"""Structures with textbook dimensions, and scans simulated without our diffraction code."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matclip.materials.pymatgen_bridge import from_pymatgen
from matclip.materials.symmetry import standardize
from pymatgen.analysis.diffraction.xrd import XRDCalculator
from pymatgen.core import Lattice, Structure
from scipy.special import voigt_profile

CU, CO = (1.5406, 1.54443), (1.78897, 1.79285)


def build(group, lattice, **sites):
    species = [label.rstrip("0123456789") for label in sites]
    return Structure.from_spacegroup(group, lattice, species, list(sites.values()))


def rock_salt(cation, anion, a):
    return build("Fm-3m", Lattice.cubic(a), **{cation: (0, 0, 0), anion: (0.5, 0.5, 0.5)})


def perovskite(a_site, b_site, anion, a):
    sites = {a_site: (0, 0, 0), b_site: (0.5, 0.5, 0.5), anion: (0.5, 0.5, 0)}
    return build("Pm-3m", Lattice.cubic(a), **sites)


def wurtzite(cation, anion, a, c):
    sites = {cation: (1 / 3, 2 / 3, 0), anion: (1 / 3, 2 / 3, 0.38)}
    return build("P6_3mc", Lattice.hexagonal(a, c), **sites)


CORUNDUM = build("R-3c", Lattice.hexagonal(4.759, 12.992), Al=(0, 0, 0.3522), O=(0.3063, 0, 0.25))
RUTILE = build("P4_2/mnm", Lattice.tetragonal(4.594, 2.959), Ti=(0, 0, 0), O=(0.305, 0.305, 0))
FLUORITE = build("Fm-3m", Lattice.cubic(5.463), Ca=(0, 0, 0), F=(0.25, 0.25, 0.25))
CALCITE = build(
    "R-3c", Lattice.hexagonal(4.989, 17.062), Ca=(0, 0, 0), C=(0, 0, 0.25), O=(0.257, 0, 0.25)
)
GOLD = build("Fm-3m", Lattice.cubic(4.08), Au=(0, 0, 0))
HALF_HEUSLER = build(
    "F-43m", Lattice.cubic(6.11), Zr=(0, 0, 0), Ni=(0.25, 0.25, 0.25), Sn=(0.5, 0.5, 0.5)
)
ZINCITE = wurtzite("Zn", "O", 3.25, 5.207)
BADDELEYITE = build(
    "P2_1/c",
    Lattice.monoclinic(5.15, 5.212, 5.317, 99.23),
    Zr=(0.2754, 0.0395, 0.2083),
    O1=(0.07, 0.3317, 0.3447),
    O2=(0.4496, 0.7569, 0.4792),
)


def dft_rows():
    """A table like the Materials Project export. Cells are 0.8% too long, values made up."""

    def row(number, structure, gap=None, hull=0.0, observed=True, **others):
        return {
            "id": f"mp-{number}",
            "lattice": (structure.lattice.matrix * 1.008).ravel().tolist(),
            "atomic_numbers": list(structure.atomic_numbers),
            "frac_coords": structure.frac_coords.ravel().tolist(),
            "band_gap": gap,
            "energy_above_hull": hull,
            "total_magnetization": 0.0,
            "bulk_modulus": None,
            "shear_modulus": None,
            "experimentally_observed": observed,
        } | others

    return [
        row(1, RUTILE, 1.8, bulk_modulus=210.0, shear_modulus=110.0),
        row(2, CORUNDUM, 5.9, bulk_modulus=230.0, shear_modulus=150.0),
        row(3, perovskite("Cs", "Pb", "Br", 5.87), 1.8),
        row(4, perovskite("Cs", "Sn", "Br", 5.8), 0.6),
        row(5, perovskite("Sr", "Ti", "O", 3.905), 1.8),
        row(6, wurtzite("Ga", "N", 3.189, 5.185), 1.7),
        row(7, wurtzite("Al", "N", 3.112, 4.982), 4.1),
        row(8, rock_salt("Ga", "N", 4.24), 0.4, hull=0.5, observed=False),
        row(9, rock_salt("Ti", "N", 4.24), 0.0, bulk_modulus=260.0, shear_modulus=3000.0),
        row(10, rock_salt("Co", "O", 4.26), 0.7, total_magnetization=3.0),
        row(11, rock_salt("Na", "N", 4.9), None, hull=1.5, observed=False),
        row(12, HALF_HEUSLER, 0.5),
    ]


def write_table(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def simulate(parts, emission=CU, angles=None, width=0.1, shift=0.0, counts=20_000, seed=0):
    """A noisy scan of (structure, weight fraction) pairs. `emission` is Kα1 and perhaps Kα2."""
    angles = np.arange(10, 85, 0.02) if angles is None else angles
    peaks = np.zeros(len(angles))
    for structure, weight in parts:
        damping = {element.symbol: 0.5 for element in structure.composition}
        scale = weight / (structure.volume * float(structure.composition.weight))
        for wavelength, share in zip(emission, (1, 0.5, 0.08), strict=False):
            calculator = XRDCalculator(wavelength, debye_waller_factors=damping)
            lines = calculator.get_pattern(
                structure, scaled=False, two_theta_range=(1, angles[-1] + 1)
            )
            centres = lines.x + shift * np.cos(np.radians(lines.x / 2))
            shapes = voigt_profile(angles[:, None] - centres, 0.3 * width, 0.25 * width)
            peaks += scale * share * shapes @ lines.y
    background = 0.02 + 0.05 * np.exp(-3 * angles / angles[-1])
    expected = counts * (peaks / (peaks.max() or 1) + background)
    return angles, np.random.default_rng(seed).poisson(expected).astype(float)


def restated(structure, seed):
    """The same crystal in another supercell, orientation, origin and atom order."""
    random = np.random.default_rng(seed)
    shear = np.eye(3, dtype=int) + np.triu(random.integers(-1, 2, (3, 3)), 1)
    bigger = structure * (shear @ np.diag(random.permutation([1, 1, random.integers(1, 4)])))
    rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
    rotation *= np.linalg.det(rotation)
    order = random.permutation(len(bigger))
    species = [bigger.species_and_occu[n] for n in order]
    return Structure(
        bigger.lattice.matrix @ rotation, species, bigger.frac_coords[order] + random.random(3)
    )


def cell_of(structure):
    return standardize(from_pymatgen(structure))


def columns(angles, counts, row="{:.3f} {:.0f}", newline="\n"):
    return newline.join(row.format(*pair) for pair in zip(angles, counts, strict=True)) + newline
