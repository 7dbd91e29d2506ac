"""Materials Project's summary documents, which its open data and its API share."""

from dataclasses import dataclass, replace
from typing import Any

from emmet.core.mpid import AlphaID

from ...materials.elements import atomic_number
from ...materials.errors import InputError
from ..entry import Deposit
from .element_filter import ElementFilter
from .loading import foreign_record
from .parquet import row_deposit

Document = dict[str, Any]
SCALARS = ("band_gap", "formation_energy_per_atom", "energy_above_hull", "total_magnetization")
MODULI = ("bulk_modulus", "shear_modulus")
SELECTING_FIELDS = ("elements", "deprecated", "builder_meta")
FIELDS = ("material_id", "structure", "theoretical", *SELECTING_FIELDS, *SCALARS, *MODULI)
ID_LETTERS = 8
GNOME_BATCH = "gnome_r2scan_statics"
GNOME_CITATION = (
    "GNoME, through the Materials Project: Merchant A et al. (2023). Nature 624, 80. CC BY-NC 4.0"
)


@dataclass(frozen=True)
class Selection:
    elements: ElementFilter
    gnome: bool

    def admits(self, document: Document) -> bool:
        return (
            not document.get("deprecated")
            and (self.gnome or not _is_non_commercial(document))
            and self.elements.admits(document.get("elements") or ())
        )


def id_of(document: Document) -> str:
    """Releases now spell mp-149 as mp-aaaaaaft. An id that ever had a number keeps it here."""
    given = str(document.get("material_id"))
    try:
        return AlphaID(given, padlen=ID_LETTERS, prefix="mp").string
    except ValueError:
        return given


@foreign_record()
def document_deposit(document: Document) -> Deposit:
    sites, theoretical = document["structure"]["sites"], document.get("theoretical")
    if any([kind["occu"] for kind in site["species"]] != [1] for site in sites):
        raise InputError("A site is partly occupied, which no DFT cell is.")
    deposit = row_deposit(
        {
            "id": id_of(document),
            "lattice": document["structure"]["lattice"]["matrix"],
            "atomic_numbers": [atomic_number(site["species"][0]["element"]) for site in sites],
            "frac_coords": [site["abc"] for site in sites],
            "experimentally_observed": None if theoretical is None else not theoretical,
        }
        | {name: document.get(name) for name in SCALARS}
        | {name: dict(document.get(name) or {}).get("vrh") for name in MODULI}
    )
    if deposit.provenance.source != "mp":
        raise InputError("Its id is not one of Materials Project's.")
    if _is_non_commercial(document):
        return replace(deposit, provenance=replace(deposit.provenance, citation=GNOME_CITATION))
    return deposit


def _is_non_commercial(document: Document) -> bool:
    build = document.get("builder_meta") or {}
    return build.get("license") == "BY-NC" or build.get("batch_id") == GNOME_BATCH
