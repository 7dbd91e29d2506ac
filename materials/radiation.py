"""X-ray tubes and their emission lines, in Å."""

import math
import re
from dataclasses import dataclass

from .errors import InputError

SHORTEST, LONGEST = 0.05, 3.0
TUNGSTEN_L_ALPHA = 1.47639  # from filament metal that has settled on an old anode


@dataclass(frozen=True)
class Anode:
    symbol: str
    name: str
    alpha1: float
    alpha2: float
    beta: float


ANODES = {
    anode.symbol: anode
    for anode in (
        Anode("Cu", "copper", 1.5406, 1.54443, 1.39223),
        Anode("Co", "cobalt", 1.78897, 1.79285, 1.62079),
        Anode("Mo", "molybdenum", 0.7093, 0.71359, 0.63229),
        Anode("Cr", "chromium", 2.2897, 2.29361, 2.08487),
        Anode("Fe", "iron", 1.93604, 1.93998, 1.75661),
        Anode("Ag", "silver", 0.55941, 0.5638, 0.49707),
    )
}


def parse_wavelength(given: float | str) -> float:
    """Å from a number ("1,5406 Å" too) or an anode ("Cu", "CuKa1", "cobalt"), which means Kα1."""
    text = str(given).strip().lower()
    tube = re.sub(r"[\s_-]*k[\s_-]*(a|α|alpha)[\s_-]*[1₁]?$", "", text)
    for anode in ANODES.values():
        if tube in (anode.symbol.lower(), anode.name):
            return anode.alpha1
    try:
        wavelength = float(re.sub(r"\s*(å|a|angstroms?)$", "", text).replace(",", "."))
    except ValueError:
        raise InputError(
            f"Unknown anode {str(given)[:20]!r}. Give {', '.join(ANODES)} or a wavelength in Å."
        ) from None
    if not (math.isfinite(wavelength) and SHORTEST <= wavelength <= LONGEST):
        raise InputError(f"The wavelength must be {SHORTEST} to {LONGEST} Å, not {wavelength:g}.")
    return wavelength


def anode_of(wavelength: float) -> Anode | None:
    """The tube whose Kα1, or mean Kα, this is."""
    for anode in ANODES.values():
        if anode.alpha1 - 7e-4 <= wavelength <= (anode.alpha1 + anode.alpha2) / 2:
            return anode
    return None
