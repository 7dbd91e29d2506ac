"""Finds the numeric ranges and the superlatives in a query."""

import re
from dataclasses import dataclass

from ..materials.elements import EV_ANGSTROM
from .filters import Range

PROPERTY_NAMES = {
    "experimental_band_gap": r"(?:experimental|measured|optical|real|true) (?:band[ -]?)?gaps?",
    "band_gap": r"(?:(?:pbe|dft|computed) )?(?:(?:band|energy|electronic)[ -]?)?gaps?|eg\b",
    "formation_energy_per_atom": r"formation (?:energ|enthalp)(?:y|ies)(?: per atom)?"
    r"|(?:energy|enthalpy|heat) of formation|e_?f(?:orm)?\b",
    "energy_above_hull": r"(?:(?:energy|e)[ _])?(?:above|of|from|off)[ _](?:the )?(?:convex )?hull"
    r"|hull (?:energy|distance)|e_?hull",
    "total_magnetization": r"(?:total )?magneti[sz]ations?|(?:magnetic )?moments?",
    "bulk_modulus": r"bulk modul(?:us|i)",
    "shear_modulus": r"shear modul(?:us|i)",
    "density": r"densit(?:y|ies)|specific gravity",
}
# Each unit's factor to the catalogue's, and the properties it suits, the usual one first.
ENERGIES = ("formation_energy_per_atom", "energy_above_hull")
GAPS = ("band_gap", "experimental_band_gap")
MODULI = ("bulk_modulus", "shear_modulus")
UNITS = {
    r"mev ?(?:/|per) ?atom": (1e-3, ENERGIES[::-1]),
    r"ev ?(?:/|per) ?atom": (1.0, ENERGIES),
    r"mev": (1e-3, (*GAPS, *ENERGIES)),
    r"ev|electron ?volts?": (1.0, (*GAPS, *ENERGIES)),
    r"nm": (0.0, GAPS[::-1]),  # a photon's wavelength
    r"gpa|gigapascals?": (1.0, MODULI),
    r"tpa": (1e3, MODULI),
    r"mpa": (1e-3, MODULI),
    r"g ?(?:/|per) ?(?:cm\^?3|cc|ml|cubic centimet(?:er|re))|g ?cm\^?-3": (1.0, ("density",)),
    r"kg ?/ ?m\^?3": (1e-3, ("density",)),
    r"[μµu]_?b|mu_?b|bohr magnetons?": (1.0, ("total_magnetization",)),
}
IMPLIED_BY = {"denser": "density", "heavier": "density", "lighter": "density"} | {
    "stiffer": "bulk_modulus", "harder": "shear_modulus", "softer": "shear_modulus",
}  # fmt: skip
AT_LEAST = (
    r"(?:no|not) (?:less|lower|smaller) than|not (?:below|under)|at least|>=?|≥|above|over|beyond"
    r"|exceed(?:s|ing)?|in excess of|min(?:imum)?(?: of)?"
    r"|(?:more|greater|larger|higher|bigger|wider|denser|heavier|stiffer|harder) than"
)
AT_MOST = (
    r"(?:no|not) (?:more|greater|larger|higher) than|not (?:above|over|exceeding)|at most|up to"
    r"|<=?|≤|below|under|within|max(?:imum)?(?: of)?|more negative than"
    r"|(?:less|lower|smaller|narrower|lighter|softer) than"
)
ROUGHLY = 0.1  # the relative margin around a bare value
NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9})"
_UNIT = rf"(?:{'|'.join(UNITS)})(?![a-z0-9])"
_NAME = "|".join(PROPERTY_NAMES.values())
_LINK = r"(?: ?(?:\b(?:of|is|are|that|which|in|the|range|values?|be|must|should|lies?)\b|[:=]))*"
QUANTITY = re.compile(
    rf"(?:\b(?P<before>{_NAME}){_LINK} ?)?"
    rf"(?:(?:(?<![a-z])|(?![a-z]))(?:(?P<most>{AT_MOST})|(?P<least>{AT_LEAST})|between|from|around|about|near|roughly"
    rf"|close to|approximately|exactly|[~≈=]) ?)?"
    rf"(?<![\w.(/-])(?P<first>{NUMBER})(?: ?(?P<first_unit>{_UNIT}))?"
    rf"(?: ?(?:-|to|and|\.\.) ?(?P<second>{NUMBER})(?: ?(?P<second_unit>{_UNIT}))?)?(?![\w(])"
    r"(?: (?:or|and) (?:(?P<or_more>more|higher|greater|larger|wider|up|above(?! ?[-\d]))"
    r"|(?P<or_less>less|lower|smaller|below(?! ?[-\d])))\b(?! than))?"
    rf"(?: (?P<after>{_NAME})(?!{_LINK} ?(?:{AT_MOST}|{AT_LEAST}|between|\d)))?",
    re.IGNORECASE,
)
BRACKETED = re.compile(rf"({NUMBER}(?: ?{_UNIT})?) ?[<≤]=? ?({_NAME}) ?[<≤]=? ?", re.IGNORECASE)
EXTREME = re.compile(
    r"\b(?:(?P<high>(?:high|larg|wid|bigg|great|strong)est|maximum|max|very (?:high|large))"
    r"|(?:low|small|narrow|weak)est|minimum|min|most negative|very (?:low|small))"
    rf"(?: possible)?[ -](?P<name>{_NAME})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Quantity:
    words: str
    name: str
    bounds: Range = (None, None)
    descending: bool | None = None  # set for a superlative


def extract_quantities(text: str, mark: str) -> tuple[str, list[Quantity]]:
    """The text with `mark` and a number in place of each quantity, and the quantities."""
    found: list[Quantity] = []

    def placeholder(quantity: Quantity) -> str:
        found.append(quantity)
        return f" {mark}{len(found) - 1} "

    def extreme(match: re.Match[str]) -> str:
        return placeholder(
            Quantity(match[0], _property(match["name"]) or "", descending=bool(match["high"]))
        )

    def limit(match: re.Match[str]) -> str:
        quantity = _read(match, found[-1].name if found else None)
        return placeholder(quantity) if quantity else match[0]

    text = QUANTITY.sub(limit, BRACKETED.sub(r"\2 between \1 and ", text))
    return EXTREME.sub(extreme, text), found


def _property(words: str | None) -> str | None:
    matching = (
        n for n, pattern in PROPERTY_NAMES.items() if re.fullmatch(pattern, words or "", re.I)
    )
    return next(matching, None)


def _read(match: re.Match[str], previous: str | None) -> Quantity | None:
    units = [
        match["first_unit"] or match["second_unit"],
        match["second_unit"] or match["first_unit"],
    ]
    scales = [
        next((v for u, v in UNITS.items() if re.fullmatch(u, unit or "", re.I)), (1.0, ()))
        for unit in units
    ]
    suited = scales[0][1]
    comparison = (match["least"] or match["most"] or "").lower()
    names = [
        _property(match["before"]),
        _property(match["after"]),
        IMPLIED_BY.get(comparison.split(" ")[0]),
    ]
    # In "a gap above 1 and below 2 eV", the second limit goes on with the same property.
    names += [previous if comparison else None, *suited[:1]]
    name = next((n for n in names if n and (n in suited or not suited)), None)
    if not name:
        return None
    values = []
    for number, (factor, _) in zip((match["first"], match["second"]), scales, strict=True):
        if number:
            grouped = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", number) and factor == 1e-3
            value = float(number.replace(",", "" if grouped or number.count(",") > 1 else "."))
            values.append(value * factor if factor else EV_ANGSTROM / 10 / max(value, 1))
    at_least, at_most = (
        bool(match["least"] or match["or_more"]),
        bool(match["most"] or match["or_less"]),
    )
    if not scales[0][0]:
        at_least, at_most = at_most, at_least
    if len(values) == 2:
        bounds = (min(values), max(values))
    elif at_least or at_most:
        bounds = (values[0], None) if at_least else (None, values[0])
    else:
        margin = max(ROUGHLY * abs(values[0]), 0.005)
        bounds = (round(values[0] - margin, 6), round(values[0] + margin, 6))
    return Quantity(match[0].strip(), name, bounds)
