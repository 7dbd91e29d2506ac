"""Physical features for metal-insulator transitions, after Georgescu et al., Chem. Mater. 2021."""

from functools import cache

import numpy as np
from pymatgen.analysis.ewald import EwaldSummation
from pymatgen.core import Element, Structure

from ..materials import magpie
from ..materials.crystal import StandardCell
from ..materials.elements import element_table
from ..materials.errors import InputError, LimitError
from ..materials.oxidation import guess_oxidation_states
from ..materials.package_data import package_file
from ..materials.pymatgen_bridge import from_pymatgen, to_pymatgen

# The ten of the paper, under the names of its tables.
CORE = (
    "gii est_hubbard_u est_charge_trans ewald_energy_per_atom avg_dev_Electronegativity "
    "range_MendeleevNumber avg_dev_CovalentRadius avg_mm_dists avg_mx_dists avg_xx_dists"
).split()
STRUCTURAL = [
    "minimum oxidation state",
    "maximum oxidation state",
    *"min_mm_dists min_mx_dists min_xx_dists v_m v_x iv iv_p1 volume_per_site".split(),
]
FEATURES = list(dict.fromkeys([*CORE, *STRUCTURAL, *magpie.NAMES]))

NON_METALS = frozenset("H He Ne Ar Kr Xe Rn B C N O F Si P S Cl Ge As Se Br Sb Te Po I At".split())
TRANSITION_METALS = frozenset([*range(21, 31), *range(39, 49), 57, *range(72, 81), 89])
COULOMB = 14.39965  # eV Å
# In kJ/mol. Oxygen and sulfur have opposite signs in the published table, and so here.
ELECTRON_AFFINITIES = {"O": -744, "F": -328, "Cl": -349, "Br": -331, "I": -301} | {
    "S": 456,
    "N": 1070,
    "P": 886,
}
EV_PER_KJ_MOL = 0.010364
SHELL_WIDTH, BOND_REACH = 1.0, 4.0  # Å
UNSPECIFIED_VALENCE = 9
MAX_SITES = 500


def transition_features(cell: StandardCell) -> dict[str, float]:
    """On the standard conventional cell, since the distances depend on the cell. NaN is missing."""
    structure = to_pymatgen(cell.crystal) * cell.to_conventional
    if len(structure) > MAX_SITES:
        raise LimitError(
            f"The conventional cell has {len(structure)} sites; the limit is {MAX_SITES}."
        )
    return features_in_cell(structure, guess_oxidation_states(cell.crystal.amounts))


def features_in_cell(structure: Structure, charges: dict[str, float]) -> dict[str, float]:
    metal, anion = metal_and_anion([element.symbol for element in structure.composition])
    features = dict.fromkeys(FEATURES, np.nan)
    amounts = from_pymatgen(structure).amounts
    features |= zip(
        magpie.NAMES, magpie.composition_features(amounts[None])[0].tolist(), strict=True
    )
    features |= _distances(structure, metal, anion)
    states = list(charges.values()) or [0]
    features |= {
        "minimum oxidation state": min(states),
        "maximum oxidation state": max(states),
        "volume_per_site": structure.volume / len(structure),
    }
    if not charges:
        return features | {"gii": 0.0, "ewald_energy_per_atom": 0.0}

    charged = structure.copy().add_oxidation_state_by_element(charges)
    ewald = EwaldSummation(charged, acc_factor=8)
    site_energies = ewald.total_energy_matrix.sum(axis=0)
    v_m, v_x = (
        2 * max(site_energies[_holds(structure, symbol)] / (charges[symbol] or np.nan))
        for symbol in (metal, anion)
    )
    first, second = (_ionisation(metal, charges[metal] + extra) for extra in (0, 1))
    affinity = EV_PER_KJ_MOL * ELECTRON_AFFINITIES.get(anion, np.nan)
    return features | {
        "ewald_energy_per_atom": ewald.total_energy / len(structure),
        "gii": _instability(structure, charges),
        "v_m": v_m,
        "v_x": v_x,
        "iv": first,
        "iv_p1": second,
        "est_hubbard_u": second - first - COULOMB / features["avg_mm_dists"],
        "est_charge_trans": v_x - v_m + affinity - first - COULOMB / features["avg_mx_dists"],
    }


def metal_and_anion(symbols: list[str]) -> tuple[str, str]:
    table = element_table()
    ordered = sorted(symbols, key=lambda s: -table.electronegativities[table.numbers[s]])
    metals, anions = ([s for s in ordered if (s in NON_METALS) is flag] for flag in (False, True))
    if not metals or not anions:
        raise InputError("The transition classifiers need a compound of a metal and a non-metal.")
    transition = [symbol for symbol in metals if table.numbers[symbol] in TRANSITION_METALS]
    return (transition or metals)[0], "O" if "O" in anions else anions[0]


def _holds(structure: Structure, symbol: str) -> np.ndarray:
    return np.array([symbol in site.species for site in structure])


def _distances(structure: Structure, metal: str, anion: str) -> dict[str, float]:
    """Over the pairs of sites within a shell of the shortest, each at its nearest image."""
    if any(_holds(structure, element.symbol).sum() == 1 for element in structure.composition):
        structure = structure * (2, 1, 1)
    matrix, features = structure.distance_matrix, {}
    for name, pair in {"mm": (metal, metal), "mx": (metal, anion), "xx": (anion, anion)}.items():
        distances = matrix[np.ix_(*(_holds(structure, symbol) for symbol in pair))]
        distances = distances[distances > 1e-6]
        shortest = distances.min(initial=np.inf)
        shell = distances[distances <= shortest + SHELL_WIDTH]
        features[f"min_{name}_dists"] = float(shortest) if len(shell) else np.nan
        features[f"avg_{name}_dists"] = float(shell.mean()) if len(shell) else np.nan
    return features


def _ionisation(symbol: str, degree: float) -> float:
    energies = np.array(Element(symbol).ionization_energies, float)
    return float(np.interp(degree, np.arange(1, len(energies) + 1), energies, np.nan, np.nan))


def _instability(structure: Structure, charges: dict[str, float]) -> float:
    """The root mean square difference between bond valence sums and charges."""
    if not structure.is_ordered or any(charge != round(charge) for charge in charges.values()):
        return np.nan
    symbols, table = [site.specie.symbol for site in structure], _bond_valence_table()
    sums = np.zeros(len(structure))
    centres, others, _, distances = structure.get_neighbor_list(BOND_REACH)
    for centre, other, distance in zip(centres, others, distances, strict=True):
        cation, anion = sorted((symbols[centre], symbols[other]), key=lambda s: -charges[s])
        if charges[cation] > 0 > charges[anion]:
            row = table.get((cation, charges[cation], anion, charges[anion]))
            if not row and anion not in ("O", "F", "Cl") and charges[cation] <= 6:
                row = table.get((cation, UNSPECIFIED_VALENCE, anion, charges[anion]))
            if not row:
                return np.nan
            sums[centre] += np.exp((row[0] - distance) / row[1])
    return float(np.sqrt(np.mean((sums - [abs(charges[symbol]) for symbol in symbols]) ** 2)))


@cache
def _bond_valence_table() -> dict[tuple[str, float, str, float], tuple[float, float]]:
    """R₀ and B of the IUCr table. The first row for a pair is the recommended one."""
    path = package_file("matminer", "matminer/utils/data_files/bvparm2016.cif")
    table = {}
    for line in path.read_text(encoding="latin-1").split("_valence_param_details")[-1].splitlines():
        if len(cells := line.split()) >= 7 and not line.startswith("#"):
            key = (cells[0], float(cells[1]), cells[2], float(cells[3]))
            table.setdefault(key, (float(cells[4]), float(cells[5])))
    table["Rh", 4, "O", -2] = (1.836, 0.422)  # a misprint, mended in the 2020 edition
    return table
