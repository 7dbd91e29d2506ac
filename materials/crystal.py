"""A periodic structure as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .elements import MAX_Z, element_table
from .errors import InputError, LimitError

MAX_ATOMS = 5000
MAX_VOLUME = 100_000.0  # Å³
MAX_EDGE = 500.0  # Å
FURTHEST_POSITION = 1e4  # in cells; further out, a fraction has lost its digits
MIN_VOLUME_PER_ATOM = 0.5  # Å³; hydrogen at the highest pressures studied has more
GRAMS_PER_CM3 = 1.66054  # one dalton per Å³

CRYSTAL_SYSTEMS = {
    "triclinic": range(1, 3),
    "monoclinic": range(3, 16),
    "orthorhombic": range(16, 75),
    "tetragonal": range(75, 143),
    "trigonal": range(143, 168),
    "hexagonal": range(168, 195),
    "cubic": range(195, 231),
}


def check_atom_count(count: float) -> None:
    if count > MAX_ATOMS:
        raise LimitError(f"The cell has more than {MAX_ATOMS} atoms, which is the limit.")


def crystal_system(spacegroup: int) -> str:
    return next(name for name, groups in CRYSTAL_SYSTEMS.items() if spacegroup in groups)


def cell_parameters(lattice: np.ndarray) -> np.ndarray:
    """a, b, c in Å and α, β, γ in degrees."""
    lengths = np.linalg.norm(lattice, axis=1)
    unit = lattice / lengths[:, None]
    cosines = np.sum(unit[[1, 0, 0]] * unit[[2, 2, 1]], axis=1)
    return np.concatenate([lengths, np.degrees(np.arccos(cosines))])


@dataclass(frozen=True, eq=False)
class Crystal:
    """One row for each element on each site, so a mixed site is several rows at one position."""

    lattice: np.ndarray  # (3, 3), rows a, b, c in Å
    numbers: np.ndarray  # (n,) atomic numbers
    positions: np.ndarray  # (n, 3) fractional
    occupancies: np.ndarray  # (n,)
    b_factors: np.ndarray  # (n,) isotropic displacement in Å², NaN where unknown

    @classmethod
    def ordered(cls, lattice: np.ndarray, numbers: np.ndarray, positions: np.ndarray) -> "Crystal":
        return cls(
            np.asarray(lattice, float).reshape(3, 3),
            np.asarray(numbers, np.int64),
            np.asarray(positions, float).reshape(-1, 3),
            np.ones(len(numbers)),
            np.full(len(numbers), np.nan),
        )

    @cached_property
    def volume(self) -> float:
        return abs(float(np.linalg.det(self.lattice)))

    @cached_property
    def amounts(self) -> np.ndarray:
        """Atoms per cell, indexed by atomic number."""
        return np.bincount(self.numbers, self.occupancies, minlength=MAX_Z + 1)

    @property
    def mass(self) -> float:
        return float(self.amounts @ element_table().mass_array)

    @property
    def density(self) -> float:
        """In g/cm³."""
        return GRAMS_PER_CM3 * self.mass / self.volume

    @cached_property
    def sites(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each site, and the site of each row."""
        steps = np.rint(self.positions * 10_000).astype(np.int64) % 10_000
        codes = steps @ np.array([10**8, 10**4, 1])
        _, first_rows, row_sites = np.unique(codes, return_index=True, return_inverse=True)
        return first_rows, row_sites

    def select(self, rows: np.ndarray) -> "Crystal":
        return replace(
            self,
            numbers=self.numbers[rows],
            positions=self.positions[rows],
            occupancies=self.occupancies[rows],
            b_factors=self.b_factors[rows],
        )

    def checked(self) -> "Crystal":
        """Itself, once it is known to be a structure that can be computed on."""
        if not len(self.numbers):
            raise InputError("The structure has no atoms.")
        if len(self.numbers) != len(self.positions):
            raise InputError("The structure has unequal numbers of elements and positions.")
        check_atom_count(len(self.numbers))
        if not all(np.isfinite(a).all() for a in (self.lattice, self.positions, self.occupancies)):
            raise InputError("The cell, a position or an occupancy is not a finite number.")
        if np.abs(self.positions).max() > FURTHEST_POSITION:
            raise InputError("A position lies far outside the cell. Are they all fractional?")
        if self.numbers.min() < 1 or self.numbers.max() > MAX_Z:
            raise InputError("Only the elements from hydrogen to californium are supported.")
        if self.occupancies.min() <= 0:
            raise InputError("An occupancy is zero or negative.")
        if self.occupancies.max() < 0.01:
            raise InputError("No site is even 1% occupied. Occupancies run from 0 to 1.")
        if self.volume > MAX_VOLUME or np.linalg.norm(self.lattice, axis=1).max() > MAX_EDGE:
            raise LimitError(
                f"The cell is past the limit of {MAX_VOLUME:.0f} Å³, or {MAX_EDGE:.0f} Å an edge."
            )
        if (
            self.volume < MIN_VOLUME_PER_ATOM * self.occupancies.sum()
            or self.volume < MIN_VOLUME_PER_ATOM
            or np.linalg.norm(np.linalg.inv(self.lattice), axis=0).max() > 20
        ):
            raise InputError("The cell is too small or flat for its atoms. Lengths must be in Å.")
        return self


@dataclass(frozen=True, eq=False)
class StandardCell:
    """The symmetrised primitive cell, the same however the structure was written down."""

    crystal: Crystal
    spacegroup: int
    to_conventional: np.ndarray  # (3, 3) integers: conventional lattice = this @ primitive lattice
    orbits: np.ndarray  # (n,) for each row, which set of equivalent sites it is on, from 0

    @property
    def conventional_lattice(self) -> np.ndarray:
        return self.to_conventional @ self.crystal.lattice

    @cached_property
    def multiplicities(self) -> np.ndarray:
        """Sites per primitive cell in each orbit."""
        return np.bincount(self.orbits[self.crystal.sites[0]])
