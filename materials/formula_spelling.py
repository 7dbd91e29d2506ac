"""The compositions that a typed formula could mean, whatever its case, brackets or water."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from .composition import parse_formula
from .elements import element_table

MAX_LENGTH, MAX_READINGS = 60, 64
# A full stop joins a hydrate only before water, as in CuSO4.5H2O.
ADDUCT = re.compile(r"[·•∙⋅*]|\.(?=\d{0,2}\(?h2o\)?$)", re.IGNORECASE)


def formula_readings(word: str) -> list[np.ndarray]:
    """Amounts by atomic number. Letter case settles it where it can: Co is not CO."""
    if len(word) > MAX_LENGTH or not re.fullmatch(r"[A-Za-z0-9().\[\]·•∙⋅*_{}]+", word):
        return []
    parts = ADDUCT.split(word.translate(str.maketrans("[]", "()", "_{}")))
    counted = [re.fullmatch(r"(\d*\.?\d*)(.*)", part) for part in parts]
    if not counted[0] or counted[0][1]:
        return []
    joined = "".join(f"({part[2]}){part[1]}" for part in counted if part)
    spellings = list(islice(_spellings(joined), MAX_READINGS))
    if joined in spellings:
        # All capitals may be deliberate, as in BN, or a stuck key, as in COO for CoO.
        others = [s for s in spellings if s != joined] if joined.isupper() and len(word) > 2 else []
        spellings = [joined, *others]
    return [
        amounts
        for amounts in map(parse_formula, spellings)
        if amounts is not None and amounts.any()
    ]


def _spellings(text: str) -> Iterator[str]:
    """Every way to cut the letters into element symbols."""
    numbers = element_table().numbers
    endings: dict[int, list[str]] = {len(text): [""]}
    for start in reversed(range(len(text))):
        heads = [text[start]]
        if text[start].isalpha():
            pieces = {text[start : start + size].capitalize() for size in (1, 2)}
            heads = sorted(
                (p for p in pieces if p in numbers), key=lambda p: not text.startswith(p, start)
            )
        endings[start] = [h + tail for h in heads for tail in endings[start + len(h)]][
            :MAX_READINGS
        ]
    yield from endings[0]
