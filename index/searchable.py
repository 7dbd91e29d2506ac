"""A catalogue, one generation and the checkpoint that made it: what every search works from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..materials.cif_writer import write_cif
from ..materials.crystal import cell_parameters
from ..materials.description import describe
from ..materials.reflections import compute_reflections, q_of
from ..model.embedder import Embedder
from .catalogue import Catalogue
from .entry import PROPERTY_UNITS, Entry
from .generation import Generation
from .results import Cell, Material, Property, Reflection, SimulatedPattern
from .shortlist import Shortlister
from .text_reader import TextReader

PATTERN_END, PATTERN_Q_MAX = 90.0, 1.5
WEAKEST_LISTED, MOST_LISTED = 1e-3, 2000


@dataclass(frozen=True, eq=False)
class Searchable:
    catalogue: Catalogue
    generation: Generation
    embedder: Embedder

    @cached_property
    def shortlister(self) -> Shortlister:
        return Shortlister(self.generation, self.embedder)

    @cached_property
    def text_reader(self) -> TextReader:
        return TextReader(self.generation)

    def entry(self, row: int) -> Entry:
        (entry,) = self.catalogue.entries([self.generation["key"][row]])
        return entry

    def match_fields(self, row: int, score: float) -> dict[str, Any]:
        entry, twin_row = self.entry(row), self.generation["twin"][row]
        provenance, facts = entry.provenance, entry.facts()
        twin = self.entry(twin_row) if twin_row >= 0 else None
        properties = {}
        for name, unit in PROPERTY_UNITS.items():
            borrowed = (
                twin if twin and name not in entry.properties and name in twin.properties else None
            )
            value, origin = (borrowed or entry).properties.get(name, (None, None))
            from_id = borrowed.provenance.id if borrowed else None
            properties[name] = Property(value=value, unit=unit, origin=origin, from_id=from_id)
        return {
            "id": provenance.id,
            "formula": entry.formula,
            "name": self.generation["phase_name"][row] or None,
            "source": provenance.source,
            "method": provenance.method,
            "observed": True if self.generation["phase_observed"][row] else provenance.observed,
            "ambient": provenance.ambient,
            "spacegroup_number": facts.spacegroup,
            "spacegroup_symbol": facts.spacegroup_symbol,
            "crystal_system": facts.system,
            "structure_types": facts.structure_types,
            "description": describe(facts),
            "properties": properties,
            "score": round(float(score), 6),
        }

    def material(self, material_id: str, wavelength: float) -> Material:
        generation = self.generation
        row = generation.row_of(material_id)
        entry = self.entry(row)
        provenance = entry.provenance
        q_max = min(float(q_of(PATTERN_END, wavelength)), PATTERN_Q_MAX)
        lines = compute_reflections(entry.cell, q_max, anomalous_at=wavelength)
        siblings = generation["id"][generation["phase"] == generation["phase"][row]]
        remarks = {
            "_chemical_name_mineral": provenance.name,
            "_publ_section_title": provenance.title,
            "_publ_section_references": provenance.citation,
            "_audit_creation_method": "DFT relaxation" if provenance.method == "dft" else None,
        }
        return Material(
            **self.match_fields(row, 1),
            title=provenance.title,
            citation=provenance.citation,
            url=provenance.url,
            cell=cell_of(cell_parameters(entry.cell.conventional_lattice)),
            same_phase=[other for other in siblings if other != material_id],
            cif=write_cif(entry.cell, material_id, remarks),
            pattern=SimulatedPattern(
                wavelength=wavelength,
                reflections=reflection_list(
                    lines.hkl, lines.d, lines.two_theta(wavelength), lines.intensities(wavelength)
                ),
            ),
        )


def cell_of(parameters: np.ndarray) -> Cell:
    return Cell(**dict(zip(Cell.model_fields, parameters.round(5).tolist(), strict=True)))


def reflection_list(
    hkl: np.ndarray, d: np.ndarray, two_theta: np.ndarray, intensities: np.ndarray
) -> list[Reflection]:
    relative = intensities / intensities.max(initial=1e-30)
    strongest = np.argsort(-relative)[:MOST_LISTED]
    return [
        Reflection(
            hkl=hkl[n].tolist(),
            d=round(d[n], 5),
            two_theta=round(two_theta[n], 4),
            intensity=round(100 * relative[n], 2),
        )
        for n in np.sort(strongest[relative[strongest] >= WEAKEST_LISTED]).tolist()
    ]
