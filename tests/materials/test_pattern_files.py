import io
import struct
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matclip.api import InputError, LimitError, read_pattern
from samples import RUTILE, columns, simulate

X, Y = simulate([(RUTILE, 1)], angles=np.arange(20, 60, 0.025).round(3))
CLEAN = columns(X, Y)
FRAME = pd.DataFrame({"2Theta": X, "Intensity": Y})
SWAP_MARKS = str.maketrans(".,", ",.")


def workbook(*rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on the sample"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def xrdml(*ranges):
    scans = "".join(
        f'<scan scanAxis="Gonio"><dataPoints><positions axis="2Theta" unit="deg">'
        f"<startPosition>{x[0]}</startPosition><endPosition>{x[-1]}</endPosition></positions>"
        f'<commonCountingTime unit="seconds">1</commonCountingTime>'
        f'<intensities unit="counts">{" ".join(f"{v:.0f}" for v in y)}</intensities>'
        "</dataPoints></scan>"
        for x, y in ranges
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>'
        '<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/1.5"><xrdMeasurement>'
        '<usedWavelength><kAlpha1 unit="Angstrom">1.78897</kAlpha1></usedWavelength>'
        f"{scans}</xrdMeasurement></xrdMeasurements>"
    )


def in_rows(values, per_row, form="{:8.0f}"):
    rows = (values[n : n + per_row] for n in range(0, len(values), per_row))
    return "".join("".join(map(form.format, row)) + "\n" for row in rows)


SAME_SCAN = {
    "clean.xy": CLEAN,
    "no-suffix": CLEAN,
    "comma-space.txt": columns(X, Y, "{:.3f}, {:.0f}"),
    "windows.txt": ("2θ\tCounts\r\n" + columns(X, Y, "{}\t{}", "\r\n")).encode("utf-16"),
    "bom.csv": FRAME.to_csv(index=False).encode("utf-8-sig"),
    "latin.csv": ("Probe für Müller\nWinkel (°);Zählrate\n" + columns(X, Y, "{};{}")).encode(
        "cp1252"
    ),
    "old-mac.xy": columns(X, Y, newline="\r"),
    "german.csv": FRAME.to_csv(index=False, sep=";", decimal=","),
    "german-spaces.dat": CLEAN.replace(".", ","),
    "quoted-commas.csv": FRAME.to_csv(index=False, decimal=","),
    "thousands.txt": columns(X, Y, "{:.3f}\t{:,.0f}"),
    "german-thousands.csv": columns(X, Y, "{:.3f};{:,.0f}").translate(SWAP_MARKS),
    "pandas-index.csv": FRAME.to_csv(),
    "pandas-unnamed.csv": pd.DataFrame(np.c_[X, Y]).to_csv(),
    "pandas-bare.csv": pd.DataFrame(np.c_[X, Y]).to_csv(index=False),
    "swapped.csv": FRAME.iloc[:, ::-1].to_csv(index=False),
    "swapped.xy": columns(Y, X, "{} {}"),
    "extra-columns.csv": FRAME.assign(Time=1.0, Error=3.0)[
        ["Time", "2Theta", "Error", "Intensity"]
    ].to_csv(),
    "full-width.csv": columns(X, Y, "{},{}").replace("20.", "２０．"),
    "points.txt": f"Wavelength 1.5406\nPoints {len(X)}\n{CLEAN}",
    "descending.xy": columns(X[::-1], Y[::-1]),
    "shuffled.csv": FRAME.sample(frac=1, random_state=0).to_csv(index=False),
    "title.txt": "Sample 12\n40 kV 30 mA\n\nAngle Counts\n"
    + CLEAN.replace("\n", "\n\n")
    + "End of data\n",
    "errors.xye": columns(X, Y, "{0:.3f} {1:.1f} 12.5"),
    "exponents.dat": columns(X, Y, "{:.6E} {:.6E}").replace("E", "D"),
    "fit2d.chi": f"sample\n2-Theta Angle (Degrees)\nIntensity\n{len(X)}\n{CLEAN}",
    "sheet.xlsx": workbook(
        ["Run 7"], [], [None, "2θ (°)", "counts"], *([None, *r] for r in zip(X, Y, strict=True))
    ),
    "panalytical.xrdml": xrdml((X, Y)),
    "ranges.xrdml": xrdml((X[:700], Y[:700]), (X[700:], Y[700:])),
    "rigaku.asc": "*TYPE = Raw\n*WAVE_LENGTH1 = 1.54056\n*BEGIN\n*START = 20\n*STEP = 0.025\n"
    f"*COUNT = {len(X)}\n{in_rows(Y, 4, '{:.0f}, ')}*END\n*EOF\n",
    "bruker.uxd": "_FILEVERSION=1\n_WL1=1.54056\n_DRIVE='COUPLED'\n_STEPTIME=1\n_STEPSIZE=0.025\n"
    f"_START=20\n_COUNTS\n{in_rows(Y, 8)}",
    "gsas.xra": f"{'title':80}\n{f'BANK 1 {len(X)} 160 CONST 2000 2.5 0 0 STD':80}\n"
    + in_rows(Y, 10),
    "powder.cif": f"data_x\nloop_\n_pd_proc_2theta_corrected\n_pd_proc_intensity_net\n{CLEAN}",
}


def read(content, name="scan.xy", **options):
    return read_pattern(
        content if isinstance(content, bytes) else content.encode(), name, **options
    )


@pytest.mark.parametrize("name", SAME_SCAN)
def test_every_form_gives_the_same_scan(name):
    scan = read(SAME_SCAN[name], name)
    np.testing.assert_allclose(scan.positions, X, atol=1e-6)
    np.testing.assert_allclose(scan.intensity, Y)
    assert (scan.axis, scan.is_peak_list) == ("two_theta", False)


@pytest.mark.parametrize(
    ("header", "wavelength"),
    [
        ("# Wavelength = 0.4139", 0.4139),
        ("Wavelength (nm): 0,179", 1.79),
        ("# lambda: 0.07093 nm", 0.7093),
        ("K-Alpha2 wavelength, 1.54443\nK-Alpha1 wavelength, 1.5406", 1.5406),
        ("K-Alpha 1= 1.78897", 1.78897),
        ("Anode material: Co", 1.78897),
        ("measured with Mo Kα", 0.7093),
        ("# Energy 30 keV", 0.41328),
        ("Cobalt oxide, sample Co 3", None),
        ("Ratio K-Alpha2/K-Alpha1 0.5", None),
    ],
)
def test_the_wavelength_in_a_header(header, wavelength):
    expected = wavelength and pytest.approx(wavelength, rel=1e-4)
    assert read(f"{header}\n{CLEAN}").wavelength == expected


def test_instrument_files_give_their_wavelength():
    found = [
        read(SAME_SCAN[n], n).wavelength for n in ("panalytical.xrdml", "rigaku.asc", "bruker.uxd")
    ]
    assert found == [1.78897, 1.54056, 1.54056]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (xrdml((X, Y), (X, 2 * Y)), "two.xrdml"),
        (CLEAN + "Second run\n" + columns(X, 2 * Y), "two.txt"),
        (FRAME.assign(**{"Intensity 2": 2 * Y}).to_csv(index=False), "two.csv"),
    ],
    ids=["xrdml", "rows", "columns"],
)
def test_several_scans_are_announced_and_can_be_picked(content, name):
    assert "holds 2 scans" in read(content, name).notes[0]
    np.testing.assert_allclose(read(content, name, scan=2).intensity, 2 * Y)


def test_a_q_axis_and_a_peak_list_are_told_by_their_headings():
    q = 4 * np.pi * np.sin(np.radians(X / 2)) / 1.5406
    scan = read("q (1/nm),I\n" + columns(10 * q, Y, "{},{}"), "scan.csv")
    np.testing.assert_allclose(scan.profile(1.5406)[0], X)
    peaks = read(
        "h k l d I\n1 1 0 3.248 100\n2 1 1 1.687 60\n1 0 1 2.487 50\n1 1 1 2.188 25\n2 1 0 2.054 10"
    )
    assert (peaks.axis, peaks.is_peak_list, peaks.intensity[-1]) == ("d", True, 100)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"  \n", "a.xy", "empty"),
        ("x,y\n#VALUE!,12\n" + columns(X, Y, "{},{}"), "a.csv", "Line 2"),
        ("x,y\n,12\n" + columns(X, Y, "{},{}"), "a.csv", "Line 2"),
        (columns(X, Y, "{:.3f},{:,.0f}"), "a.csv", "unreadable value"),
        ("Dear colleague,\nhere is the scan.", "a.txt", "no two columns"),
        (CLEAN.replace(f"30.000 {Y[400]:.0f}", "30.000 NaN"), "a.xy", "Line 401"),
        (CLEAN.replace(f"30.000 {Y[400]:.0f}", "30.000"), "a.xy", "Line 401"),
        (columns(X, Y, "{:.3f},{:.0f}").replace(".", ","), "a.csv", "commas both separate"),
        ("theta,counts\n" + columns(X, Y, "{},{}"), "a.csv", "not 2θ"),
        (b"RAW2" + struct.pack("<60i", *range(60)), "a.raw", "versions 1 and 2"),
        ("title\n5 0.05 1 Co", "a.mdi", "Export two columns"),
        (xrdml((X, Y))[:-400], "a.xrdml", "cannot be read"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_a_fault_is_named(content, name, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_a_zip_that_unpacks_past_the_limit_is_refused():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("Experiment0/RawData0.xml", bytes(129 * 2**20))
    with pytest.raises(LimitError, match="unpacks"):
        read(buffer.getvalue(), "a.brml")


@settings(max_examples=300)
@given(
    st.text("0123456789.,;-+eE \t\n\"#qdθ'", max_size=60), st.integers(0, 400), st.integers(0, 400)
)
def test_damage_gives_a_scan_or_an_input_error(noise, start, stop):
    text = CLEAN[:400]
    with suppress(InputError):
        assert np.isfinite(read(text[:start] + noise + text[stop:]).intensity).all()
