"""Space group symbols, as people write them."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import spglib

from .errors import InputError

HALL_SETTINGS = range(1, 531)
MIRROR_PAIRS = (
    (76, 78), (91, 95), (92, 96), (144, 145), (151, 153), (152, 154),
    (169, 170), (171, 172), (178, 179), (180, 181), (212, 213),
)  # fmt: skip
FORMER_SYMBOLS = {"Abm2": 39, "Aba2": 41, "Cmca": 64, "Cmma": 67, "Ccca": 68}
_UNHANDED = {right: left for left, right in MIRROR_PAIRS}


def unhanded(spacegroup: int) -> int:
    """One number for both of a mirror-image pair of groups, which a powder cannot tell apart."""
    return _UNHANDED.get(spacegroup, spacegroup)


@cache
def _settings() -> list[spglib.SpaceGroupType]:
    return [s for hall in HALL_SETTINGS if (s := spglib.get_spacegroup_type(hall))]


def standard_setting(number: int) -> spglib.SpaceGroupType:
    """The setting that spglib standardises to."""
    return next(setting for setting in _settings() if setting.number == number)


@cache
def spacegroup_symbols() -> dict[int, str]:
    """Short Hermann-Mauguin symbols of the standard settings, such as P6_3/mmc."""
    return {s.number: s.international_short for s in reversed(_settings())}


@cache
def groups_where(test: Callable[[np.ndarray], bool]) -> list[int]:
    """The space groups whose rotations, shape (n, 3, 3), pass a test."""
    operations = (
        spglib.get_symmetry_from_database(standard_setting(n).hall_number) for n in range(1, 231)
    )
    return [n for n, ops in enumerate(operations, 1) if ops and test(ops["rotations"])]


def is_centrosymmetric(rotations: np.ndarray) -> bool:
    return bool((rotations == -np.eye(3)).all(axis=(1, 2)).any())


def is_polar(rotations: np.ndarray) -> bool:
    """Some direction survives averaging over the group."""
    return bool(rotations.sum(axis=0).any())


def is_chiral(rotations: np.ndarray) -> bool:
    return bool((np.linalg.det(rotations) > 0).all())


def spacegroup_of_symbol(symbol: str) -> int | None:
    """Takes any setting (Pbnm, P21/n), letter case and spacing, and old cubic symbols (Fm3m)."""
    return _spellings().get(_squeeze(symbol))


def parse_spacegroup(given: int | str) -> int:
    text = str(given).strip()
    number = int(text) if re.fullmatch(r"[0-9]{1,3}", text) else spacegroup_of_symbol(text)
    if not number or number > 230:
        raise InputError(f"Unknown space group {text[:20]!r}. Give 1 to 230, or a symbol.")
    return number


@cache
def _spellings() -> dict[str, int]:
    spellings = {_squeeze(symbol): number for symbol, number in FORMER_SYMBOLS.items()}
    for setting in _settings():
        full = setting.international_full.split()
        names = [setting.international_short, "".join(full), *setting.international.split("=")]
        if 3 <= setting.number <= 15:
            names.append("".join(part for part in full if part != "1"))
        if setting.number >= 195:
            names.append(setting.international_short.replace("-3", "3"))
        for name in names:
            spellings.setdefault(_squeeze(name), setting.number)
    return spellings


def _squeeze(symbol: str) -> str:
    barred = re.sub(r"(\d)(?:[\u0304\u0305]|bar)", r"-\1", symbol)
    return re.sub(r"[\s_()]", "", barred).replace("−", "-").lower()
