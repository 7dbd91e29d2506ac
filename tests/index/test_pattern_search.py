import numpy as np
import pytest
from matclip.api import InputError, Scan
from pymatgen.analysis.diffraction.xrd import XRDCalculator
from samples import (
    BADDELEYITE,
    CALCITE,
    CO,
    CORUNDUM,
    CU,
    FLUORITE,
    GOLD,
    HALF_HEUSLER,
    RUTILE,
    simulate,
)

# Light elements only, since the simulation leaves out anomalous dispersion.
MIXTURE = [(CORUNDUM, 0.55), (CALCITE, 0.15), (FLUORITE, 0.25), (RUTILE, 0.05)]


def fractions(result):
    return {phase.formula: phase.weight_fraction for phase in result.phases}


@pytest.mark.parametrize(
    "structure", [CORUNDUM, RUTILE, CALCITE, BADDELEYITE], ids=lambda s: s.reduced_formula
)
def test_a_pure_phase_is_found_alone(library, structure):
    result = library.identify(simulate([(structure, 1)]), wavelength="Cu")
    assert fractions(result) == {structure.reduced_formula: 1}
    assert result.matches[0].id == result.phases[0].id
    assert result.confidence > 0.7
    assert not result.unexplained_peaks
    assert len(result.matches) == 10
    assert not {m.id for m in result.matches} & set(
        library.material(result.matches[0].id).same_phase
    )


def test_the_fit_recovers_cell_shift_and_doublet(library):
    stretched = RUTILE.copy().apply_strain([0.002, 0.002, -0.003])
    result = library.identify(
        simulate([(stretched, 1)], shift=0.12), wavelength="Cu", elements="Ti,O"
    )
    phase = result.phases[0]
    assert (phase.fitted_cell.a, phase.fitted_cell.c) == pytest.approx(
        stretched.lattice.abc[1:], abs=5e-4
    )
    assert 0 < phase.cell_uncertainty.a < 1e-3
    assert (phase.fitted_cell.gamma, phase.cell_uncertainty.gamma) == (90, 0)
    assert result.fit.two_theta_shift == pytest.approx(0.12, abs=0.01)
    assert result.fit.alpha2_ratio == pytest.approx(0.5, abs=0.05)
    assert result.fit.rwp < 0.08


def test_a_dft_cell_is_strained_onto_the_scan(library):
    result = library.identify(simulate([(HALF_HEUSLER, 1)]), wavelength="Cu", source="mp")
    assert result.matches[0].id == "mp-12"
    assert result.matches[0].fitted_cell.a == pytest.approx(6.11, abs=1e-3)


def test_a_mixture_is_weighed(library):
    result = library.identify(simulate(MIXTURE), wavelength="Cu", elements="Al,C,Ca,F,Ti,O")
    assert fractions(result) == pytest.approx({s.reduced_formula: w for s, w in MIXTURE}, abs=0.03)


def test_a_mixture_is_found_with_no_elements_given(library):
    result = library.identify(simulate(MIXTURE[:2]), wavelength="Cu")
    assert set(fractions(result)) == {"Al2O3", "CaCO3"}


def test_curves_add_up_and_what_is_left_out_is_unexplained(library):
    angles, counts = simulate(MIXTURE[:2])
    result = library.identify(
        (angles, counts), wavelength="Cu", elements="Al,O", max_phases=1, curves=True
    )
    curves = result.curves
    np.testing.assert_allclose(
        np.subtract(curves.measured, curves.calculated), curves.difference, atol=0.1
    )
    np.testing.assert_allclose(
        np.add(curves.background, curves.phases[0].intensity), curves.calculated, rtol=1e-4
    )
    assert np.mean(curves.measured) == pytest.approx(counts.mean(), rel=0.01)
    assert curves.phases[0].ticks[0].d == pytest.approx(3.48, abs=0.005)
    assert min(abs(peak.two_theta - 29.41) for peak in result.unexplained_peaks) < 0.05


def test_phases_can_be_pinned_and_excluded(library):
    scan, options = simulate([(CORUNDUM, 1)]), {"wavelength": "Cu"}
    pinned = library.identify(scan, pin=["mp-1"], **options)
    rutile = next(phase for phase in pinned.phases if phase.id == "mp-1")
    assert rutile.pinned
    assert rutile.weight_fraction < 0.02
    assert rutile.confidence < 0.5
    excluded = library.identify(scan, exclude=["mp-2"], **options)
    assert not {m.id for m in excluded.matches} & {"mp-2", *library.material("mp-2").same_phase}
    with pytest.raises(InputError, match="pinned"):
        library.identify(scan, pin=["mp-1", "mp-2"], max_phases=1)


def test_silver_and_gold_are_look_alikes_until_elements_decide(library):
    scan = simulate([(GOLD, 1)], width=0.3)
    blind = library.identify(scan, wavelength="Cu")
    first = blind.matches[0]
    rival = next(
        other for other in first.look_alikes if {other.formula, first.formula} == {"Ag", "Au"}
    )
    assert rival.deciding_elements == ["Ag", "Au"]
    assert blind.confidence < 0.9
    assert library.identify(scan, wavelength="Cu", elements="Au").confidence > 0.9


def test_k_beta_lines_are_no_impurity(library):
    result = library.identify(simulate([(CORUNDUM, 1)], (*CU, 1.39223)), wavelength="Cu")
    assert set(fractions(result)) == {"Al2O3"}
    assert result.fit.stray_lines == pytest.approx({"Kβ": 0.06}, abs=0.03)
    assert not result.unexplained_peaks


def test_an_unstated_anode_is_inferred_and_told(library):
    result = library.identify(simulate([(CALCITE, 1)], CO))
    assert (result.query.wavelength, result.query.wavelength_origin) == (CO[0], "inferred")
    assert result.matches[0].formula == "CaCO3"
    assert "Co Kα" in result.warnings[0]


def test_the_request_wins_over_the_file_with_a_warning(library):
    scan = Scan.of(*simulate([(RUTILE, 1)])).at_wavelength("Co")
    result = library.identify(scan, wavelength="Cu", max_phases=1)
    assert result.matches[0].formula == "TiO2"
    assert "The file states Co" in result.warnings[0]


def test_a_synchrotron_capillary_scan(library):
    scan = simulate([(CORUNDUM, 1)], [0.4139], np.arange(3, 20, 0.001), width=0.008, counts=50_000)
    result = library.identify(scan, wavelength=0.4139, geometry="capillary")
    assert fractions(result) == {"Al2O3": 1}


def test_automatic_slits_do_not_bias_weight_fractions(library):
    angles, counts = simulate(MIXTURE[:2])
    scan = (angles, counts * np.sin(np.radians(angles / 2)))
    result = library.identify(
        scan, wavelength="Cu", elements="Al,Ca,C,O", geometry="automatic_slit"
    )
    assert fractions(result)["CaCO3"] == pytest.approx(0.15 / 0.7, abs=0.04)


@pytest.mark.parametrize("axis", ["two_theta", "d", "q"])
def test_a_peak_list_on_any_axis(library, axis):
    lines = XRDCalculator(1.5406).get_pattern(RUTILE, two_theta_range=(10, 70))
    positions = {"two_theta": lines.x, "d": lines.d_hkls, "q": 2 * np.pi / np.array(lines.d_hkls)}[
        axis
    ]
    result = library.identify(Scan.of(positions, lines.y, axis, is_peak_list=True))
    assert result.matches[0].formula == "TiO2"


@pytest.mark.parametrize("kind", ["glass", "noise", "flat", "absent phase"])
def test_no_confident_match(library, kind):
    angles, random = np.arange(10, 80, 0.02), np.random.default_rng(1)
    odd = BADDELEYITE.copy().apply_strain([0.31, 0.12, 0.55])
    counts = {
        "glass": random.poisson(300 + 2000 * np.exp(-(((angles - 24) / 6) ** 2))),
        "noise": random.poisson(100, len(angles)),
        "flat": np.full(len(angles), 7),
        "absent phase": simulate([(odd, 1)], angles=angles)[1],
    }[kind]
    result = library.identify((angles, counts))
    assert result.verdict == "no confident match"
    assert result.confidence < 0.5


def test_filters_apply_before_the_cut_and_allow_a_trace(library):
    scan = simulate([(CORUNDUM, 1)])
    options = {"wavelength": "Cu", "mode": "embedding", "top_k": 3}
    rare = library.identify(
        scan, source="mp", crystal_system="cubic", ranges={"band_gap": (0.45, 0.65)}, **options
    )
    assert {match.spacegroup_number for match in rare.matches} == {216, 221}
    impure = library.search_text("corundum", elements="al o", require_elements="Cr")
    assert impure.matches
    assert not library.identify(scan, elements="Cf", exclude_elements="Cf", wavelength="Cu").matches


def test_a_pattern_can_be_described_in_words(library):
    result = library.identify(simulate([(FLUORITE, 1)]), wavelength="Cu", target="text")
    assert result.verdict == "not verified"
    assert "Cubic" in result.matches[0].description
