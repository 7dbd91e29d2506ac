"""Which elements an import is limited to."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...materials.composition import with_stated_hydrogen
from ...materials.elements import atomic_number, element_table
from ...materials.errors import InputError
from ..entry import Loader


@dataclass(frozen=True)
class ElementFilter:
    """With no symbols it admits everything. No trace passes, since no server can filter so."""

    symbols: tuple[str, ...] = ()

    @classmethod
    def of(cls, typed: str | Iterable[str]) -> "ElementFilter":
        parts = typed.split(",") if isinstance(typed, str) else typed
        numbers = {atomic_number(part) for part in parts if part.strip()}
        return cls(tuple(sorted(element_table().symbols[number] for number in numbers)))

    def __bool__(self) -> bool:
        return bool(self.symbols)

    def admits(self, symbols: Iterable[str]) -> bool:
        return not self or all(("H" if s == "D" else s) in self.symbols for s in symbols)

    def admits_numbers(self, numbers: Iterable[int]) -> bool:
        allowed = list(map(atomic_number, self.symbols))
        return not self or all(number in allowed for number in numbers)

    def admits_loaded(self, load: Loader) -> bool:
        """An unreadable entry passes, so that the import reports it."""
        if not self:
            return True
        try:
            deposit = load()
        except InputError:
            return True
        amounts = with_stated_hydrogen(deposit.crystal.amounts, deposit.stated_formula)
        return self.admits_numbers(np.flatnonzero(amounts).tolist())
