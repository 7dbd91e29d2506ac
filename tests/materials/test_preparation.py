import numpy as np
import pytest
from matclip.api import InputError, LimitError, Scan
from matclip.materials.conditions import is_ambient
from matclip.materials.preparation import prepare
from matclip.materials.radiation import parse_wavelength
from matclip.materials.standard_grid import to_standard_grid
from samples import CORUNDUM, simulate


@pytest.mark.parametrize("step", [0.005, 0.02, 0.05])
def test_finds_the_background_under_a_hump_and_the_peak_width(step):
    angles = np.arange(8, 70, step)
    background = 300 + 900 * np.exp(-angles / 12) + 500 * np.exp(-(((angles - 24) / 6) ** 2))
    peaks = sum(
        4000 * np.exp(-4 * np.log(2) * ((angles - c) / 0.2) ** 2) for c in (21, 26.6, 44, 60)
    )
    scan = prepare(Scan.of(angles, np.random.default_rng(0).poisson(background + peaks)), 1.5406)
    error = scan.background * scan.unit / np.interp(scan.two_theta, angles, background) - 1
    assert np.abs(error).mean() < 0.02
    assert scan.peak_width == pytest.approx(0.2, rel=0.2)


def test_every_wavelength_gives_one_pattern_on_the_standard_grid():
    grids = []
    for wavelength in (1.5406, 1.78897, 0.7093):
        angles = np.arange(10, 65, 0.01) * wavelength / 1.5406
        x, y = simulate(
            [(CORUNDUM, 1)], [wavelength], angles, width=0.3 * wavelength / 1.5406, counts=1e7
        )
        intensity, covered = to_standard_grid(x, y, wavelength)
        grids.append((intensity - np.median(intensity))[300:1250].clip(0))
        assert covered[300:1250].all()
        assert not covered[:100].any()
    assert np.corrcoef(grids).min() > 0.98


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([], [], "empty"),
        (range(1, 31), range(29), "Unequal lengths"),
        (range(1, 31), [np.nan] * 30, "NaN"),
        (range(170, 200), range(30), "up to 180"),
        ([10, 20], [1, 2], "needs 20"),
        ([[1, 2]], [[1, 2]], "flat list"),
    ],
)
def test_a_bad_scan_names_its_fault(x, y, cause):
    with pytest.raises(InputError, match=cause):
        Scan.of(list(x), list(y))


def test_a_scan_past_the_limit_is_refused():
    with pytest.raises(LimitError):
        Scan.of(np.linspace(5, 90, 1_000_001), np.ones(1_000_001))


@pytest.mark.parametrize(
    "given", ["Cu", "cu", "CuKa1", "Cu Kα", "copper", 1.5406, "1,5406", "1.5406 Å"]
)
def test_spellings_of_copper(given):
    assert parse_wavelength(given) == 1.5406


@pytest.mark.parametrize(
    ("notes", "ambient"),
    [
        ("The structure of quartz", True),
        ("Sample: T = 295 K", True),
        ("Note: T = 23 C\nNote: P = 101 kPa", True),
        ("Sample: quenched from T = 900 C", True),
        ("Sample: at T = 895 C", False),
        ("Note: P = 5.7 kbar", False),
        ("T = 400 deg C", False),
        ("T = 4.2 K", False),
    ],
)
def test_conditions_in_a_title(notes, ambient):
    assert is_ambient(notes) is ambient
