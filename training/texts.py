"""Training text: the published template, and the short, partial phrases that people type."""

from random import Random

from ..materials.chemistry import ELEMENT_GROUPS, compound_classes
from ..materials.description import STABLE_HULL, Facts, describe, published_sentences
from ..materials.elements import ElementTable

CONDUCTION_WORDS = {
    "metal": ["metal", "metallic", "conductor", "gapless"],
    "semiconductor": ["semiconductor", "semiconducting", "non-metal", "non-metallic"],
    "wide-gap insulator": ["insulator", "insulating", "wide band gap", "transparent", "non-metal"],
}
TITLE_WORDS = 16


class TextWriter:
    def __init__(self, table: ElementTable, varied: float, word_dropout: float) -> None:
        """`varied` is the share of texts that are not the published template."""
        self.table, self.varied, self.word_dropout = table, varied, word_dropout

    def write(self, facts: Facts, amounts: dict[str, float], random: Random) -> str:
        if random.random() >= self.varied:
            text = " ".join(published_sentences(facts))
        elif facts.title and random.random() < 0.15:
            text = " ".join(facts.title.split()[:TITLE_WORDS])
        elif random.random() < 0.15:
            text = " ".join(s for s in describe(facts).split(". ") if random.random() < 0.7)
        else:
            text = self._phrase(facts, amounts, random)
        if not self.word_dropout:
            return text
        return " ".join(word for word in text.split() if random.random() >= self.word_dropout)

    def _phrase(self, facts: Facts, amounts: dict[str, float], random: Random) -> str:
        qualities = self._qualities(facts, random)
        if random.random() < 0.2:
            return random.choice(qualities)
        words = random.sample(qualities, min(len(qualities), random.choice((0, 1, 1, 2, 2, 3, 4))))
        if facts.structure_types and random.random() < 0.5:
            words.append(random.choice(facts.structure_types))
        words.append(self._subject(facts, amounts, random))
        if random.random() < 0.3:
            random.shuffle(words)
        return " ".join(words)

    def _subject(self, facts: Facts, amounts: dict[str, float], random: Random) -> str:
        if facts.name and random.random() < 0.55:
            return random.choice([facts.name, facts.name, f"{facts.name} {facts.formula}"])
        style = random.random()
        if style < 0.3:
            return facts.formula
        if style < 0.38:
            return "-".join(random.sample(facts.elements, len(facts.elements)))
        table = self.table
        anion = max(amounts, key=lambda symbol: table.electronegativities[table.numbers[symbol]])
        classes = compound_classes(amounts, anion)
        named = [
            s for s in facts.elements if s != anion or classes[0] in ("element", "intermetallic")
        ]
        if style > 0.65:
            named = random.sample(named, random.randint(0, min(2, len(named))))
        words = []
        for symbol in named:
            groups = [name for name, members in ELEMENT_GROUPS.items() if symbol in members]
            if groups and random.random() < 0.15:
                words.append(random.choice(groups))
            else:
                words.append(
                    table.names[table.numbers[symbol]] if random.random() < 0.8 else symbol
                )
        return " ".join([*words, random.choice(classes)])

    def _qualities(self, facts: Facts, random: Random) -> list[str]:
        values, density = facts.properties, facts.properties["density"]
        group = random.choice([facts.spacegroup_symbol, f"space group {facts.spacegroup_symbol}"])
        qualities = [facts.system, facts.system, group, facts.arity, *facts.structure_types]
        qualities.append(f"density {density:.1f} g/cm3")
        if density < 3 or density > 9:
            qualities.append(random.choice(["light", "lightweight"] if density < 3 else ["dense"]))
        if facts.conduction:
            qualities += random.choices(CONDUCTION_WORDS[facts.conduction], k=2)
            if values["band_gap"] > 0.05:
                qualities.append(f"band gap {values['band_gap']:.1f} eV")
        if facts.magnetism:
            qualities += [facts.magnetism] * 2
        if "energy_above_hull" in values:
            hull = values["energy_above_hull"]
            stability = "metastable" if hull < 0.2 else "unstable"
            qualities.append("stable" if hull <= STABLE_HULL else stability)
        if values.get("shear_modulus", 0) > 120:
            qualities.append(random.choice(["hard", "stiff"]))
        if facts.name:
            qualities.append("mineral")
        return qualities
