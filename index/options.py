"""What a caller can ask of a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from ..materials.errors import InputError
from ..materials.scan import Geometry
from .filters import Filters
from .vectors import MODALITIES, Modality

Mode = Literal["verified", "embedding"]
MAX_TOP_K, MAX_OFFSET, MAX_PHASES = 100, 1000, 10


@dataclass(frozen=True)
class SearchOptions(Filters):
    top_k: int = 10
    mode: Mode = "verified"
    # The index that is searched. Any but the search's own gives the model's ranking alone.
    target: Modality | None = None

    def __post_init__(self) -> None:
        _check_count("top_k", self.top_k, 1, MAX_TOP_K)
        if self.mode not in get_args(Mode):
            raise InputError("`mode` is verified or embedding.")
        if self.target not in (None, *MODALITIES):
            raise InputError(f"`target` is one of {', '.join(MODALITIES)}.")
        for name in ("elements", "require_elements", "exclude_elements"):
            object.__setattr__(self, name, _items(getattr(self, name)))

    def verifies(self, own_index: Modality) -> bool:
        return self.mode == "verified" and self.target in (None, own_index)


@dataclass(frozen=True)
class PatternOptions(SearchOptions):
    wavelength: float | str | None = None
    max_phases: int = 5
    pin: Sequence[str] = ()  # ids of phases that are in the sample
    exclude: Sequence[str] = ()  # ids of phases that are not
    geometry: Geometry | None = None
    curves: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count("max_phases", self.max_phases, 1, MAX_PHASES)
        for name in ("pin", "exclude"):
            object.__setattr__(self, name, _items(getattr(self, name)))
        if len(self.pin) > self.max_phases:
            raise InputError(
                f"{len(self.pin)} phases are pinned, but `max_phases` is {self.max_phases}."
            )
        if self.geometry not in (None, *get_args(Geometry)):
            raise InputError("`geometry` is flat, automatic_slit or capillary.")


@dataclass(frozen=True)
class StructureOptions(SearchOptions):
    framework: bool = False  # only the same arrangement of atoms, with any elements


@dataclass(frozen=True)
class TextOptions(SearchOptions):
    offset: int = 0
    ignore: Sequence[int] = ()  # readings to leave out, by their place

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count("offset", self.offset, 0, MAX_OFFSET)


def _check_count(name: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"`{name}` must be from {lowest} to {highest}.")


def _items(given: str | Sequence[str]) -> tuple[str, ...]:
    """A list, or its items in one string between commas, semicolons or spaces."""
    joined = given if isinstance(given, str) else " ".join(given)
    return tuple(dict.fromkeys(joined.replace(",", " ").replace(";", " ").split()))
