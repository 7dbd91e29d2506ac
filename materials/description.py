"""What is known of a material, in words."""

import re
from dataclasses import dataclass

from .crystal import crystal_system

METAL_GAP, INSULATOR_GAP = 0.01, 3.0  # eV
MAGNETIC_MOMENT = 0.1  # μB per cell
STABLE_HULL = 0.025  # eV/atom
ARITIES = {1: "unary", 2: "binary", 3: "ternary", 4: "quaternary"}


@dataclass(frozen=True)
class Facts:
    formula: str
    spacegroup: int
    spacegroup_symbol: str
    name: str | None
    title: str | None
    structure_types: list[str]
    properties: dict[str, float]  # computed or measured, never predicted

    @property
    def elements(self) -> list[str]:
        return list(dict.fromkeys(re.findall(r"[A-Z][a-z]?", self.formula)))

    @property
    def system(self) -> str:
        return crystal_system(self.spacegroup)

    @property
    def arity(self) -> str:
        return ARITIES.get(len(self.elements), "complex")

    @property
    def conduction(self) -> str | None:
        gap = self.properties.get("band_gap")
        if gap is None:
            return None
        if gap < METAL_GAP:
            return "metal"
        return "semiconductor" if gap < INSULATOR_GAP else "wide-gap insulator"

    @property
    def magnetism(self) -> str | None:
        moment = self.properties.get("total_magnetization")
        if moment is None:
            return None
        return "magnetic" if moment > MAGNETIC_MOMENT else "non-magnetic"


def published_sentences(facts: Facts) -> list[str]:
    """The template of the published MatCLIP, less the sentences whose value is unknown."""
    values = facts.properties
    sentences = [
        f"{facts.formula} is a {facts.system.capitalize()} material "
        f"with space group {facts.spacegroup_symbol}.",
        f"It is a {facts.arity} compound of {', '.join(facts.elements)}.",
    ]
    if facts.conduction:
        sentences.append(f"It is a {facts.conduction} (band gap {values['band_gap']:.2f} eV).")
    if facts.magnetism:
        sentences.append(f"It is {facts.magnetism}.")
    if "formation_energy_per_atom" in values:
        sentences.append(f"Formation energy: {values['formation_energy_per_atom']:.3f} eV/atom.")
    return [*sentences, f"Density: {values['density']:.2f} g/cm3."]


def describe(facts: Facts) -> str:
    sentences = published_sentences(facts)
    if facts.name:
        sentences.insert(1, f"It is known as {facts.name}.")
    if facts.structure_types:
        sentences.append(f"It has the {facts.structure_types[0]} structure.")
    return " ".join(sentences)
