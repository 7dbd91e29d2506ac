"""Damages valid files. Only MatclipError may come out. FUZZ_FACTOR=50 runs that much longer."""

import io
import json
import os
import re
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matclip.api import MatclipError, read_pattern
from matclip.materials.composition import formula_of
from matclip.materials.formula_spelling import formula_readings
from matclip.materials.number_table import find_table, split_rows
from matclip.materials.structure_files import read_structure
from matclip.materials.symmetry import standardize
from samples import RUTILE, ZINCITE, columns

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
fuzz = settings(
    max_examples=60 * int(os.environ.get("FUZZ_FACTOR", 1)), suppress_health_check=list(HealthCheck)
)

X = np.arange(20, 21, 0.025)
Y = 1000 + np.arange(40) ** 2 % 17 * 100
COUNTS = " ".join(map(str, Y))
ODD_NUMBERS = "0 -0 -1 1e-320 1e-9 1e9 1e308 1e999 nan inf -inf 1,5 1.2.3 1e ٣ ² 1/0 1_0 . ? null"
ODD_WORDS = [
    *ODD_NUMBERS.split(),
    *("9" * 400, "", " ", "\n", "\r", "\t", "\0", "\x85", "\u2028", "\ufeff", "θ", "Å", "−", "°"),
    *"\" ' ; , # ( ) [ ] { } < > / = * _ - loop_ data_ save_ stop_ Xx D Og x,x,x".split(),
]


@st.composite
def damaged(draw, text):
    """Replaces, drops, repeats or moves a few of the words, numbers or lines."""
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.choice([1, 1, 2, 4])):
        pieces = re.split(random.choice([r"(\s+)", r"(-?\d[\d.]*)", r"(\w+)", r"(\n)"]), text)
        at, other = (random.randrange(len(pieces)) for _ in range(2))
        odd = random.choice(ODD_WORDS)
        choices = [odd, odd, pieces[at] + odd, "", pieces[at] * 2, pieces[other]]
        pieces[at] = random.choice(choices)
        text = "".join(pieces[: at + 1] if random.random() < 0.05 else pieces)
    return text


@st.composite
def encoded(draw, text):
    encoding = draw(st.sampled_from(["utf-8"] * 5 + ["utf-16", "cp1252"]))
    return draw(damaged(text)).encode(encoding, errors="replace")


PATTERNS = {
    "plain.xy": "# Wavelength = 1.5406\n# Energy 8 keV\n2theta (deg) counts\n" + columns(X, Y),
    "german.csv": '"q (1/nm)";"I"\n' + columns(X, Y, "{:.3f};{:,.0f}").translate({44: 46, 46: 44}),
    "ranges.txt": columns(X, Y, '"{:.3f}",{:.0f},1') + "Next\n" + columns(X + 1, Y, "{},{},1"),
    "peaks.txt": "h k l d I\n1 1 0 3.248 100\n2 1 1 1.687 60\n1 0 1 2.487 50\n1 1 1 2.188 25\n",
    "rigaku.asc": "*WAVE_LENGTH1 = 1.54\n"
    f"*BEGIN\n*START = 20\n*STEP = 0.025\n*COUNT = 40\n{COUNTS}\n",
    "rigaku.ras": '*RAS_DATA_START\n*RAS_HEADER_START\n*HW_XG_WAVE_LENGTH_ALPHA1 "1.54"\n'
    f"*RAS_HEADER_END\n*RAS_INT_START\n{columns(X, Y, '{} {} 1')}*RAS_INT_END\n*RAS_DATA_END\n",
    "bruker.uxd": "_FILEVERSION=1\n_WL1=1.54056\n"
    + f"_DRIVE='COUPLED'\n_STEPTIME=1\n_STEPSIZE=0.025\n_START=20\n_COUNTS\n{COUNTS}\n" * 2,
    "gsas.xra": f"{'title':80}\n{'BANK 1 40 4 CONST 2000 2.5 0 0 STD':80}\n"
    + "".join("".join(f"{y:8}" for y in row) + "\n" for row in Y.reshape(4, 10)),
    "powder.cif": "data_x\nloop_\n_pd_proc_2theta_corrected\n_pd_proc_intensity_net\n"
    + columns(X, Y),
    "panalytical.xrdml": '<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/1.5">'
    '<xrdMeasurement><scan scanAxis="Gonio"><dataPoints><positions axis="2Theta" unit="deg">'
    "<startPosition>20</startPosition><endPosition>21</endPosition></positions>"
    f'<commonCountingTime>1</commonCountingTime><intensities unit="counts">{COUNTS}</intensities>'
    "</dataPoints></scan></xrdMeasurement></xrdMeasurements>",
}
CELL = "data_x\n_cell_length_a 5.64(2)\n_cell_length_b 5.64\n_cell_length_c 5.64\n"
SITES = (
    "loop_\n_atom_site_label\n_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n"
    "_atom_site_occupancy\n_atom_site_U_iso_or_equiv\n"
    "Na1 0 0 0 0.5 0.01\nK1 0 0 0 0.5 0.01\nCl1 1/2 .5 .5 1 ?\n"
)
STRUCTURES = {
    "operations": ZINCITE.to(fmt="cif", symprec=0.01),
    "symbol": f"{CELL}_cell_angle_beta 90\n_space_group_name_H-M_alt 'F m -3 m'\n"
    "_chemical_formula_sum 'Na0.5 K0.5 (Cl)1'\n_publ_section_title\n;\nT = 300 K, P = 1 GPa\n;\n"
    f"_diffrn_ambient_temperature 293\n{SITES}",
    "hall": f"{CELL}_space_group_name_Hall '-P 2ybc'\n_space_group_IT_number 14\n{SITES}"
    "loop_\n_atom_site_aniso_label\n_atom_site_aniso_U_11\n_atom_site_aniso_U_22\n"
    "_atom_site_aniso_U_33\nCl1 0.01 0.02 0.03\n",
    "magnetic": f"{CELL}loop_\n_space_group_symop_magn_operation.xyz\nx,y,z,+1\n-x,-y,z+1/2,-1\n"
    f"loop_\n_space_group_symop_magn_centering.xyz\nx,y,z,+1\nx+1/2,y+1/2,z,-1\n{SITES}",
    "poscar": RUTILE.to(fmt="poscar"),
    "json": json.dumps(ZINCITE.as_dict(verbosity=0)),
    "aims": "lattice_vector 4 0 0\nlattice_vector 0 4 0\nlattice_vector 0 0 4\n"
    "atom 0 0 0 Cs\natom_frac 0.5 0.5 0.5 Cl\n",
}


def check_pattern(data, name, **options):
    with suppress(MatclipError):
        scan = read_pattern(data, name, **options)
        assert (np.diff(scan.positions) > 0).all()
        assert np.isfinite(scan.profile(scan.wavelength or 1.54)).all()


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern_files(name):
    assert read_pattern(PATTERNS[name].encode(), name).intensity.any()

    @fuzz
    @given(encoded(PATTERNS[name]), st.sampled_from([{}, {"peaks": True}, {"axis": "d"}]))
    def check(data, options):
        check_pattern(data, name, **options)

    check()


def test_workbooks():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [("2θ", "counts"), *zip(X, Y, strict=True)]:
        book.active.append(row)
    book.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        # The properties hold the time of saving, which would change the run.
        members = {n: archive.read(n).decode() for n in archive.namelist() if "docProps" not in n}

    @fuzz
    @given(st.sampled_from(sorted(members)), st.data(), st.booleans())
    def check(name, data, flips_a_byte):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for member, text in (members | {name: data.draw(damaged(members[name]))}).items():
                archive.writestr(zipfile.ZipInfo(member), text, zipfile.ZIP_DEFLATED)
        content = bytearray(packed.getvalue())
        content[-data.draw(st.integers(1, 1000))] ^= 255 * flips_a_byte
        check_pattern(bytes(content), "a.xlsx")

    check()


@settings(fuzz, max_examples=5 * fuzz.max_examples)
@given(
    st.lists(st.lists(st.sampled_from(["1", "2.5", "1,234", "3,5"] * 8 + ODD_WORDS), max_size=4)),
    st.sampled_from(" \t;,|"),
)
def test_number_tables(rows, separator):
    with suppress(MatclipError):
        table = find_table(split_rows("\n".join(map(separator.join, rows))))
        assert table.values.shape == (len(table.line_numbers), len(table.names))


@pytest.mark.parametrize("name", STRUCTURES)
def test_structure_files(name):
    assert read_structure(STRUCTURES[name].encode())[0].volume > 0

    @fuzz
    @given(encoded(STRUCTURES[name]))
    def check(data):
        with suppress(MatclipError):
            cell = standardize(read_structure(data)[0])
            assert formula_of(cell)
            assert np.isfinite(cell.crystal.density)

    check()


@settings(fuzz, max_examples=10 * fuzz.max_examples)
@given(
    st.sampled_from(["CuSO4.5H2O", "ca3(po4)2", "K4[Fe(CN)6]·3H2O", "Li_{0.5}CoO2"]).flatmap(
        damaged
    )
    | st.text("HhCcOoEeDNa0129.()[]·*", max_size=12)
)
def test_formula_spellings(word):
    for amounts in formula_readings(word):
        assert np.isfinite(amounts).all()
        assert amounts.min() >= 0 < amounts.sum()
