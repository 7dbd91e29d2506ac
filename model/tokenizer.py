"""A tokenizer that keeps chemistry whole: Co is not CO, and 1.52 eV is one number."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..materials.crystal import GRAMS_PER_CM3

PAD, START, UNKNOWN = "<pad>", "<start>", "<unknown>"
FORMULA, VOLUME, NUMBER = "<formula>", "<volume>", "<number>"
UNITS = {"ev/atom": "<eV/atom>", "ev": "<eV>", "g/cm3": "<g/cm3>", "gpa": "<GPa>"}
FILLER = frozenset(
    (
        "a an and are as at band by compound energy for from has have in is it its material "
        "of on space that the to which with"
    ).split()
)
PIECE = re.compile(
    r"(?<![\w.])(?P<number>-?\d{1,9}(?:\.\d+)?) ?(?P<unit>(?i:ev/atom|ev|g/cm3|gpa))?(?!\w)"
    r"|(?P<word>[A-Za-z(](?:[\w()/-]|\.(?=\d))*)"
)
FORMULA_PART = re.compile(r"([A-Z][a-z]?|\))(\d{0,6}\.?\d{1,6})?|\(")
SPELLINGS = {"aluminum": "aluminium", "caesium": "cesium", "sulphur": "sulfur"}

Token = tuple[str, float | None, float]  # name, and up to two values that it carries


@dataclass(frozen=True, eq=False)
class Tokenizer:
    vocabulary: list[str]
    element_names: dict[str, str]  # name to symbol
    masses: dict[str, float]
    spacegroups: list[str]

    def fitted(self, texts: Iterable[str], min_count: int) -> "Tokenizer":
        counts = Counter(name for text in texts for name, _, _ in self.tokens(text))
        fixed = [PAD, START, UNKNOWN, FORMULA, VOLUME, NUMBER, *UNITS.values(), *self.masses]
        common = sorted(name for name, count in counts.items() if count >= min_count)
        vocabulary = list(dict.fromkeys([*fixed, *self._groups.values(), *common]))
        return Tokenizer(vocabulary, self.element_names, self.masses, self.spacegroups)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.vocabulary)}

    @cached_property
    def _groups(self) -> dict[str, str]:
        return {symbol.replace("_", ""): f"<{symbol}>" for symbol in self.spacegroups}

    def tokens(self, text: str) -> list[Token]:
        tokens: list[Token] = [(START, None, 0)]
        for piece in PIECE.finditer(unicodedata.normalize("NFKC", text).replace("−", "-")):
            if piece["word"]:
                tokens += self._word_tokens(piece["word"], after_group=tokens[-1][0] == "group")
            else:
                tokens.append(_quantity(float(piece["number"]), (piece["unit"] or "").lower()))
        return tokens + _implied_volume(tokens)

    def _word_tokens(self, word: str, after_group: bool) -> list[Token]:
        if word.count("(") != word.count(")"):
            word = word.strip("()")
        group = self._groups.get(word.replace("_", ""))
        if group and (after_group or word not in self.masses):
            return [(group, None, 0)]
        if word in self.masses:
            return [(word, None, 0)]
        if counts := self._formula(word):
            atoms = sum(counts.values())
            mass = sum(self.masses[symbol] * count for symbol, count in counts.items())
            elements: list[Token] = [(s, n / atoms, math.log(n)) for s, n in counts.items()]
            return [(FORMULA, math.log(atoms), math.log(mass)), *elements]
        if word.lower().startswith("non-"):
            word = "non" + word[4:]
        names = []
        for part in re.findall(r"[^\W_]+", word):
            lower = str(part).lower()
            symbol = self.element_names.get(SPELLINGS.get(lower, lower))
            if symbol or (part in self.masses and part != word):
                names.append(symbol or part)
            elif (singular := re.sub(r"(?<=\w{3}[^siu])s$", "", lower)) not in FILLER:
                names.append(singular.replace("sulph", "sulf"))
        return [(name, None, 0) for name in names]

    def _formula(self, word: str) -> dict[str, float]:
        parts = list(FORMULA_PART.finditer(word))
        if sum(len(part[0]) for part in parts) != len(word):
            return {}
        levels: list[dict[str, float]] = [{}]
        for part in parts:
            count = float(part[2] or 1)
            if part[0] == "(" and len(levels) < 5:
                levels.append({})
                continue
            if part[1] == ")" and len(levels) > 1 and count:
                added = {symbol: n * count for symbol, n in levels.pop().items()}
            elif part[1] in self.masses and count:
                added = {part[1]: count}
            else:
                return {}
            for symbol, n in added.items():
                levels[-1][symbol] = levels[-1].get(symbol, 0) + n
        return levels[0] if len(levels) == 1 else {}


def _quantity(value: float, unit: str) -> Token:
    if unit in ("ev", "ev/atom"):
        return UNITS[unit], max(-20, min(value, 20)) / 2, 0
    return UNITS.get(unit, NUMBER), math.log(max(abs(value), 0.01)), 0


def _implied_volume(tokens: list[Token]) -> list[Token]:
    """A formula and a density fix the volume, which is what a pattern shows."""
    formula = next((token for token in tokens if token[0] == FORMULA), None)
    density = next((token for token in tokens if token[0] == UNITS["g/cm3"]), None)
    if not formula or not density:
        return []
    log_volume = formula[2] + math.log(GRAMS_PER_CM3) - (density[1] or 0)
    return [(VOLUME, log_volume, log_volume - (formula[1] or 0))]
