"""What the searches need to know of each entry by itself, as a row of a table."""

from typing import Any

import numpy as np

from ..materials.elements import crustal_rarity, element_table
from ..materials.framework import Framework
from .entry import PROPERTY_UNITS, Entry

MAX_BULK, MAX_SHEAR = 480, 580  # GPa, a tenth above diamond's


def entry_columns(entry: Entry) -> dict[str, Any]:
    provenance, crystal = entry.provenance, entry.cell.crystal
    electronegativities = element_table().electronegativities
    present = np.flatnonzero(entry.amounts).tolist()
    return {
        "id": provenance.id,
        "source": provenance.source,
        "formula": entry.formula,
        "name": provenance.name or "",
        "structure_types": "|".join(entry.structure_types),
        "spacegroup": entry.cell.spacegroup,
        "signature": Framework.of(entry.cell).signature_code,
        "volume": crystal.volume,
        "stoichiometric": "." not in entry.formula,
        "element_count": len(present),
        "anion": max(present, key=electronegativities.__getitem__),
        "element_rarity": float(crustal_rarity()[present].max()),
        "from_dft": provenance.method == "dft",
        "ambient": provenance.ambient is True,
        "observed": provenance.observed is True,
        "hypothetical": provenance.observed is False,
    } | _searchable_properties(entry)


def _searchable_properties(entry: Entry) -> dict[str, float]:
    """NaN where a value is missing, or is a failed calculation that must not win a search."""
    values = {name: float(entry.properties.get(name, (np.nan,))[0]) for name in PROPERTY_UNITS}
    bulk, shear = values["bulk_modulus"], values["shear_modulus"]
    if bulk <= 0 or shear <= 0 or bulk > MAX_BULK or shear > MAX_SHEAR or shear > 2 * bulk:
        values["bulk_modulus"] = values["shear_modulus"] = np.nan
    return values
