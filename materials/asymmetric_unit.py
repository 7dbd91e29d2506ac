"""From a cell, symmetry operations and labelled sites to every atom of the cell."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import gemmi
import numpy as np

from .crystal import Crystal, check_atom_count
from .elements import element_table
from .errors import InputError, LimitError

B_PER_U = 8 * np.pi**2
MAX_OPERATIONS, LONGEST_OPERATION = 1536, 80
MAX_IMAGES = 500_000  # sites times operations
SAME_POSITION = 0.05  # Å
# Full atoms cannot be this close, so they are one atom whose coordinates were rounded.
SAME_FULL_ATOM = 0.4


@dataclass(frozen=True)
class Site:
    number: int
    position: Sequence[float]
    occupancy: float = 1.0
    b_factor: float = float("nan")


def element_of_label(label: str, expected: Collection[str] = ()) -> int:
    """The atomic number behind a site label such as Fe2+, MgM1, CA1, O-H3 or Wat.

    `expected` holds the symbols of the stated formula. It tells calcium CA1 from carbon CA1.
    """
    numbers = element_table().numbers
    letters = re.match(r"[A-Za-z]*", label.lstrip("0123456789_*")).group()  # type: ignore[union-attr]
    if re.match(r"wat|hoh", letters, re.IGNORECASE) or re.match(r"[HD]2O", label):
        return numbers["O"]
    two, one = letters[:2].capitalize(), letters[:1].upper()
    readings = [symbol for symbol in (two, one) if symbol in numbers]
    if expected and one == "W" and "W" not in expected:
        return numbers["O"]
    stated = [symbol for symbol in readings if symbol in expected]
    if stated:
        return numbers[stated[0]]
    # With no formula to go by, the second capital of NH4, HO1 or OS1 starts a suffix.
    if re.match(r"NH|HO|OS", letters):
        return numbers[one]
    if not readings:
        raise InputError(f"The site label {label[:20]!r} names no element.")
    return numbers[readings[0]]


def plausible_b(u_iso: float) -> float:
    """B in Å² from U, or NaN where U is missing or not physical."""
    b_factor = B_PER_U * u_iso
    return b_factor if 0 < b_factor < 40 else float("nan")


def lattice_of(parameters: Sequence[float]) -> np.ndarray:
    """Lattice rows from a, b, c, α, β, γ."""
    lengths, angles = np.array(parameters[:3]), np.array(parameters[3:])
    if (
        not (lengths > 0).all()
        or not ((angles > 0) & (2 * angles < angles.sum())).all()
        or angles.sum() >= 360
    ):
        raise InputError("The cell lengths and angles are missing, or describe no cell.")
    return np.array(gemmi.UnitCell(*parameters).orth.mat.tolist()).T


def check_operation_count(count: int) -> None:
    if count > MAX_OPERATIONS:
        raise LimitError(f"There are more than {MAX_OPERATIONS} symmetry operations.")


@lru_cache(maxsize=256)
def parse_operations(triplets: tuple[str, ...]) -> np.ndarray:
    """Seitz matrices, shape (n, 4, 4), of operations such as "-y,x-y,z+1/3"."""
    check_operation_count(len(triplets))
    if max(map(len, triplets)) > LONGEST_OPERATION:
        raise InputError(f"A symmetry operation has more than {LONGEST_OPERATION} characters.")
    try:
        return np.array([gemmi.Op(triplet).float_seitz() for triplet in triplets])
    except (RuntimeError, ValueError) as error:
        raise InputError(f"A symmetry operation cannot be read: {error}") from error


def expand(lattice: np.ndarray, operations: np.ndarray, sites: Sequence[Site]) -> Crystal:
    def separations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        offsets = a[:, None] - b
        return np.linalg.norm((offsets - np.rint(offsets)) @ lattice, axis=-1)

    if len(sites) * len(operations) > MAX_IMAGES:
        raise LimitError(f"The sites times the operations are past the limit of {MAX_IMAGES}.")
    positions, rows = np.empty((0, 3)), np.empty((0, 3))
    for site in sites:
        if site.occupancy <= 0:
            continue
        position = np.array(site.position, float)
        if not np.isfinite(position).all():
            raise InputError("A site has no fractional coordinates.")
        reach = SAME_FULL_ATOM if site.occupancy > 0.67 else SAME_POSITION
        images = operations[:, :3, :3] @ position + operations[:, :3, 3]
        # The mean of the coinciding images lies exactly on the special position.
        offsets = (images - position)[separations(position[None], images)[0] < reach]
        position = position + (offsets - np.rint(offsets)).sum(axis=0) / max(len(offsets), 1)

        shared = separations(position[None], positions)[0] < SAME_POSITION
        same_element = shared & (rows[:, 0] == site.number)
        if same_element.any() and rows[same_element, 1].sum() + site.occupancy > 1.5:
            continue  # an equivalent of a site that is already listed
        images = operations[:, :3, :3] @ position + operations[:, :3, 3]
        # Exact repeats go first, since comparing every pair takes quadratic time.
        codes = np.rint(images % 1 * 2**20).astype(np.int64) @ [2**42, 2**21, 1]
        images = images[np.sort(np.unique(codes, return_index=True)[1])]
        images = images[~np.tril(separations(images, images) < 1e-3, -1).any(axis=1)] % 1
        check_atom_count(len(rows) + len(images))
        if shared.any():
            gaps = separations(images, positions)
            images = np.where(
                gaps.min(axis=1, keepdims=True) < SAME_POSITION, positions[gaps.argmin(1)], images
            )
        positions = np.vstack([positions, images])
        row = (site.number, site.occupancy, site.b_factor)
        rows = np.vstack([rows, np.tile(row, (len(images), 1))])
    numbers, occupancies, b_factors = rows.T.copy()
    return Crystal(lattice, numbers.astype(np.int64), positions, occupancies, b_factors).checked()
