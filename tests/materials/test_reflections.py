from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matclip.materials.crystal import cell_parameters
from matclip.materials.reflections import compute_reflections, q_of
from matclip.materials.strain import SHAPE_MODES, mode_counts, strained_lattice
from pymatgen.analysis.diffraction.xrd import XRDCalculator
from pymatgen.core import Lattice, Structure
from samples import (
    BADDELEYITE,
    CALCITE,
    CORUNDUM,
    GOLD,
    RUTILE,
    ZINCITE,
    cell_of,
    restated,
    rock_salt,
)

MIXED = Structure.from_spacegroup(
    "Fm-3m", Lattice.cubic(4.3), [{"Mg": 0.6, "Fe": 0.3}, "O"], [(0, 0, 0), (0.5, 0.5, 0.5)]
)
TRICLINIC = Structure(
    Lattice.from_parameters(4.1, 5.3, 6.2, 81, 103, 96),
    ["Ca", "Si", "O"],
    [(0.1, 0.2, 0.3), (0.6, 0.5, 0.1), (0.3, 0.8, 0.7)],
)
STRUCTURES = [CORUNDUM, RUTILE, CALCITE, ZINCITE, BADDELEYITE, MIXED, TRICLINIC]


def blurred(angles, areas):
    curve = np.exp(-(((np.arange(5, 80, 0.01)[:, None] - angles) / 0.02) ** 2)) @ areas
    return curve / curve.max()


@pytest.mark.parametrize("structure", STRUCTURES, ids=lambda s: s.reduced_formula)
@pytest.mark.parametrize(("wavelength", "b_factor"), [(1.5406, 0), (1.78897, 1.5), (1.0, 0.5)])
def test_agrees_with_pymatgen(structure, wavelength, b_factor):
    damping = {element.symbol: b_factor for element in structure.composition}
    calculator = XRDCalculator(wavelength, debye_waller_factors=damping)
    theirs = calculator.get_pattern(structure, two_theta_range=(4, 81))
    ours = compute_reflections(cell_of(structure), float(q_of(81, wavelength)), default_b=b_factor)
    # The two use different form factor tables, which differ by a few percent.
    np.testing.assert_allclose(
        blurred(ours.two_theta(wavelength), ours.intensities(wavelength)),
        blurred(theirs.x, theirs.y),
        atol=0.03,
    )


def test_lines_are_labelled_in_the_conventional_cell_and_obey_its_absences():
    lines = compute_reflections(cell_of(GOLD), 0.9)
    assert lines.hkl.tolist() == [[1, 1, 1], [2, 0, 0], [2, 2, 0], [3, 1, 1], [2, 2, 2]]
    np.testing.assert_allclose(lines.d, 4.08 / np.linalg.norm(lines.hkl, axis=1))


@given(st.sampled_from(STRUCTURES), st.integers(0, 10**6))
def test_the_choice_of_cell_changes_nothing(structure, seed):
    a, b = (compute_reflections(cell_of(s), 0.7) for s in (structure, restated(structure, seed)))
    np.testing.assert_allclose(a.q, b.q, rtol=1e-6)
    np.testing.assert_allclose(a.strengths, b.strengths, rtol=1e-4, atol=1e-9)


def test_displacement_damps_by_the_debye_waller_factor():
    cell = cell_of(RUTILE)
    warm = replace(cell, crystal=replace(cell.crystal, b_factors=np.full(6, 2.0)))
    still, moving = compute_reflections(cell, 1, default_b=0), compute_reflections(warm, 1)
    np.testing.assert_allclose(moving.strengths / still.strengths, np.exp(-(still.q**2)), rtol=2e-3)


def test_iron_scatters_less_near_its_absorption_edge():
    cell = cell_of(rock_salt("Fe", "O", 4.3))
    far, near = (
        compute_reflections(cell, 0.5, anomalous_at=w).strengths[1] for w in (0.7093, 1.78897)
    )
    assert 0.6 < near / far < 0.85


@pytest.mark.parametrize("structure", STRUCTURES, ids=lambda s: s.reduced_formula)
def test_a_strain_moves_lines_as_the_strained_cell_would(structure):
    cell = cell_of(structure)
    modes = int(mode_counts(cell.spacegroup))
    strain = np.random.default_rng(0).normal(0, 0.01, 1 + modes)
    lines = compute_reflections(cell, 0.6)
    moved = lines.q * np.sqrt(
        1 + 2 * (strain[0] + lines.directions @ SHAPE_MODES[:, :modes] @ strain[1:])
    )
    lattice = Lattice.from_parameters(
        *cell_parameters(strained_lattice(cell.conventional_lattice, strain))
    )
    np.testing.assert_allclose(1 / moved, [lattice.d_hkl(hkl) for hkl in lines.hkl], rtol=1e-6)
