"""Element data, as plain arrays indexed by atomic number (row 0 is unused)."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from .errors import InputError
from .package_data import query_package

MAX_Z = 98  # The X-ray form factor tables end at californium.
HYDROGEN = 1
EV_ANGSTROM = 12398.42


@dataclass(frozen=True)
class ElementTable:
    """Plain lists, so that prepared training data can carry a copy to a host without pymatgen."""

    symbols: list[str]
    names: list[str]
    masses: list[float]
    electronegativities: list[float]
    form_factor_coefficients: list[list[float]]  # a1..a4, b1..b4, c of International Tables C

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {symbol: z for z, symbol in enumerate(self.symbols) if z} | {"D": HYDROGEN}

    @cached_property
    def mass_array(self) -> np.ndarray:
        return np.array(self.masses)

    @cached_property
    def coefficient_array(self) -> np.ndarray:
        return np.array(self.form_factor_coefficients)


@cache
def element_table() -> ElementTable:
    import gemmi
    from pymatgen.core import Element

    elements = [Element.from_Z(z) for z in range(1, MAX_Z + 1)]
    return ElementTable(
        symbols=["", *(e.symbol for e in elements)],
        names=["", *(e.long_name.lower() for e in elements)],
        masses=[0.0, *(float(e.atomic_mass or 0) for e in elements)],
        electronegativities=[0.0, *(float(e.data.get("X") or 0) for e in elements)],
        form_factor_coefficients=[
            [0.0] * 9,
            *(list(gemmi.Element(e.Z).it92.get_coefs()) for e in elements),
        ],
    )


def atomic_number(symbol: str) -> int:
    """The atomic number of a symbol typed in any letter case."""
    number = element_table().numbers.get(symbol.strip().capitalize())
    if number is None:
        raise InputError(f"Unknown element {symbol.strip()[:20]!r}. Use symbols, such as Li,Fe,O.")
    return number


@lru_cache(maxsize=64)
def dispersion(wavelength: float) -> np.ndarray:
    """Anomalous corrections f′ and f″ (Cromer-Liberman) at a wavelength in Å. Shape (Z + 1, 2)."""
    import gemmi

    energy = EV_ANGSTROM / wavelength
    rows = [gemmi.cromer_liberman(z=z, energy=energy) for z in range(1, MAX_Z + 1)]
    return np.nan_to_num(np.array([(0.0, 0.0), *rows]))


@cache
def charge_limits() -> np.ndarray:
    """Each element's lowest and highest usual charge as a cation. Shape (2, Z + 1)."""
    from pymatgen.core import Element

    limits = [(0, 0)]
    for z in range(1, MAX_Z + 1):
        element = Element.from_Z(z)
        states = (*element.common_oxidation_states, *element.icsd_oxidation_states)
        states = [state for state in states if state > 0] or [0]
        limits.append((min(states), max(states)))
    return np.array(limits).T


@cache
def crustal_rarity() -> np.ndarray:
    """Orders of magnitude by which each element is rarer in the crust than a percent, up to 8."""
    query = "SELECT atomic_number, abundance_crust FROM elements"
    ppm = {row[0]: row[1] for row in query_package("mendeleev", "mendeleev/elements.db", query)}
    return np.clip(4 - np.log10([ppm.get(z) or 1e-4 for z in range(MAX_Z + 1)]), 0, 8)
