"""One generation and the checkpoint that made it: what every search works from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product
from typing import Any

import gemmi
import numpy as np

from ..materials.cif_writer import write_cif
from ..materials.crystal import StandardCell, cell_parameters
from ..materials.description import describe
from ..materials.reflections import compute_reflections, q_of
from ..model.embedder import Embedder
from .embedding_map import Atlas
from .entry import PROPERTY_UNITS, Entry
from .generation import Generation
from .predicted import FLAGS, flag_from, predicted_properties
from .results import Cell, Material, Property, Reflection, SimulatedPattern, Site
from .shortlist import Shortlister
from .text_reader import TextReader

PATTERN_END, PATTERN_Q_MAX = 90.0, 1.5
WEAKEST_LISTED, MOST_LISTED = 1e-3, 2000


@dataclass(frozen=True, eq=False)
class Searchable:
    generation: Generation
    embedder: Embedder

    @cached_property
    def shortlister(self) -> Shortlister:
        return Shortlister(self.generation, self.embedder)

    @cached_property
    def text_reader(self) -> TextReader:
        return TextReader(self.generation)

    @cached_property
    def atlas(self) -> Callable[[str], Atlas]:
        """The map of an index, laid out when it is first asked for."""
        return cache(partial(Atlas, self.generation))

    def match_fields(self, row: int, score: float) -> dict[str, Any]:
        entry = self.generation.entry(row)
        provenance, facts = entry.provenance, entry.facts()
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
            "properties": self._properties(row, entry),
            "score": round(float(score), 6),
        }

    def _properties(self, row: int, entry: Entry) -> dict[str, Property]:
        """The entry's own values, then its twin's, then predictions, then nulls."""
        generation = self.generation
        gap = (generation[f"experimental_band_gap{part}"][row].item() for part in ("", "_margin"))
        properties = {
            name: Property(value=None, unit=unit, origin=None)
            for name, unit in PROPERTY_UNITS.items()
        }
        properties |= predicted_properties(generation.predictions[row], *gap)
        twin = generation["twin"][row]
        for source in [self.generation.entry(twin), entry] if twin >= 0 else [entry]:
            from_id = None if source is entry else source.provenance.id
            for name, (value, origin) in source.properties.items():
                properties[name] = Property(
                    value=value, unit=PROPERTY_UNITS[name], origin=origin, from_id=from_id
                )
        for flag, name in FLAGS.items():
            known = properties[name]
            if known.value is not None and known.origin != "predicted":
                value = bool(flag_from(flag, known.value))
                properties[flag] = known.model_copy(update={"value": value, "unit": ""})
        if not generation["band_gap_predicted"][row]:
            properties["experimental_band_gap"].unlike_training_data = None
        return properties

    def material(self, material_id: str, wavelength: float) -> Material:
        generation = self.generation
        row = generation.row_of(material_id)
        entry = self.generation.entry(row)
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
            lattice=entry.cell.conventional_lattice.round(5).tolist(),
            sites=_conventional_sites(entry.cell),
            same_phase=[other for other in siblings if other != material_id],
            cif=write_cif(entry.cell, material_id, remarks),
            pattern=SimulatedPattern(
                wavelength=wavelength,
                reflections=reflection_list(
                    lines.hkl, lines.d, lines.two_theta(wavelength), lines.intensities(wavelength)
                ),
            ),
        )


def _conventional_sites(cell: StandardCell) -> list[Site]:
    crystal = cell.crystal
    fullest = np.argsort(-crystal.occupancies, kind="stable")
    rows = fullest[np.unique(crystal.sites[1][fullest], return_index=True)[1]]
    back = np.linalg.inv(cell.to_conventional)
    centrings = np.unique((np.array(list(product(range(3), repeat=3))) @ back).round(5) % 1, axis=0)
    elements = [gemmi.Element(z) for z in crystal.numbers[rows].tolist()]
    return [
        Site(
            element=element.name,
            occupancy=float(crystal.occupancies[row]),
            position=position,
            radius=round(element.covalent_r, 2),
        )
        for row, element in zip(rows, elements, strict=True)
        for position in ((crystal.positions[row] @ back + centrings).round(5) % 1).tolist()
    ]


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
        for n in sorted(map(int, strongest[relative[strongest] >= WEAKEST_LISTED]))
    ]
