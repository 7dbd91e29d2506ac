"""What the catalogue keeps of one material."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ..materials.composition import with_stated_hydrogen
from ..materials.crystal import Crystal, StandardCell
from ..materials.description import Facts
from ..materials.spacegroups import spacegroup_symbols

Origin = Literal["computed", "measured", "predicted"]

LOCAL_SOURCE = "local"
PROPERTY_UNITS = {
    "band_gap": "eV",
    "experimental_band_gap": "eV",
    "formation_energy_per_atom": "eV/atom",
    "energy_above_hull": "eV/atom",
    "total_magnetization": "μB/cell",
    "bulk_modulus": "GPa",
    "shear_modulus": "GPa",
    "density": "g/cm³",
}


@dataclass(frozen=True)
class Provenance:
    id: str
    source: str
    method: Literal["experiment", "dft"]
    name: str | None = None
    title: str | None = None
    citation: str | None = None
    ambient: bool | None = None  # None for DFT cells, which have no temperature
    observed: bool | None = None  # whether anyone has made or found the phase
    split: str | None = None
    stable_split: str | None = None
    gap_release: str | None = None  # which release of the source the band gap is from

    @property
    def url(self) -> str | None:
        if self.source == "amcsd":
            return "http://rruff.geo.arizona.edu/AMS/amcsd.php"
        if self.source == "mp":
            return f"https://materialsproject.org/materials/{self.id}"
        if self.source == "cod":
            return f"https://www.crystallography.net/cod/{self.id.removeprefix('cod-')}.html"
        # The citation of an OPTIMADE entry ends in its address.
        address = re.search(r" (https?://\S+/v1/structures/\S+)$", self.citation or "")
        return address[1] if address and self.source != LOCAL_SOURCE else None


@dataclass(frozen=True)
class Deposit:
    """A structure as its source gives it."""

    provenance: Provenance
    crystal: Crystal
    properties: dict[str, tuple[float, Origin]] = field(default_factory=dict)
    stated_formula: str | None = None
    notes: list[str] = field(default_factory=list)  # what the reader doubted or put right


Loader = Callable[[], Deposit]


@dataclass(frozen=True)
class Entry:
    """A deposit with what is worked out from it at import."""

    provenance: Provenance
    cell: StandardCell
    formula: str
    structure_types: list[str]
    properties: dict[str, tuple[float, Origin]]

    @cached_property
    def amounts(self) -> np.ndarray:
        """Atoms per cell by atomic number, with the hydrogen that only the formula has."""
        located = self.cell.crystal.amounts
        return (
            located
            if self.provenance.method == "dft"
            else with_stated_hydrogen(located, self.formula)
        )

    def facts(self) -> Facts:
        return Facts(
            self.formula,
            self.cell.spacegroup,
            spacegroup_symbols()[self.cell.spacegroup],
            self.provenance.name,
            self.provenance.title,
            self.structure_types,
            {k: value for k, (value, origin) in self.properties.items() if origin != "predicted"},
        )
