import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matclip.api import InputError, LimitError
from matclip.materials.cif_writer import write_cif
from matclip.materials.composition import formula_of
from matclip.materials.pymatgen_bridge import to_pymatgen
from matclip.materials.structure_files import read_structure
from matclip.materials.symmetry import standardize
from pymatgen.analysis.structure_matcher import StructureMatcher
from pymatgen.core import Structure
from samples import BADDELEYITE, CALCITE, CORUNDUM, RUTILE, cell_of

CUBE = "5.64 5.64 5.64 90 90 90"
SALT = "Na1 0 0 0 1\nCl1 .5 .5 .5 1"
SPINEL = "Mg 0.125 0.125 0.125 1\nAl .5 .5 .5 1\nO .262 .262 .262 1"

FOURFOLD = "loop_\n_symmetry_equiv_pos_as_xyz\nx,y,z\n-y,x,z\n-x,-y,z\ny,-x,z"


def cif(group="F m -3 m", cell=CUBE, sites=SALT, formula=None, extra=""):
    tags = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
    lines = [
        "data_test",
        *(f"_cell_{tag} {value}" for tag, value in zip(tags, cell.split(), strict=True)),
    ]
    lines += [f"_symmetry_space_group_name_H-M '{group}'"] * bool(group)
    lines += [f"_chemical_formula_sum '{formula}'"] * bool(formula)
    atoms = [f"_atom_site_{tag}" for tag in ("label", "fract_x", "fract_y", "fract_z", "occupancy")]
    return "\n".join([*lines, extra, "loop_", *atoms, sites, ""])


def read(text, block=None):
    crystal, notes = read_structure(text if isinstance(text, bytes) else text.encode(), block)
    cell = standardize(crystal)
    return formula_of(cell), cell.spacegroup, notes


@pytest.mark.parametrize(
    "structure", [CORUNDUM, CALCITE, BADDELEYITE], ids=lambda s: s.reduced_formula
)
@pytest.mark.parametrize("form", ["cif", "poscar", "json"])
def test_reads_what_pymatgen_writes(structure, form):
    crystal, notes = read_structure(structure.to(fmt=form).encode())
    assert StructureMatcher(0.001, 0.001, 0.1, scale=False).fit(to_pymatgen(crystal), structure)
    assert not notes


@pytest.mark.parametrize(
    "structure", [CORUNDUM, RUTILE, BADDELEYITE], ids=lambda s: s.reduced_formula
)
def test_pymatgen_reads_what_we_write(structure):
    text = write_cif(
        cell_of(structure), "a b", {"_chemical_name_mineral": "it's\n_cell_length_a 1"}
    )
    assert StructureMatcher(0.001, 0.001, 0.1, scale=False).fit(
        Structure.from_str(text, "cif"), structure
    )


@pytest.mark.parametrize(
    ("text", "formula", "group"),
    [
        (cif(), "NaCl", 225),
        (cif().replace("\n", "\r\n").encode("utf-16"), "NaCl", 225),
        ("Downloaded on Monday\n" + cif().upper(), "NaCl", 225),
        (
            cif("Fm3m", "5.640(2) 5,64 5.64 90. 90 90", "Na1+ 0 0 0 ?\nCl1- 1/2 .5 .5(0) ."),
            "NaCl",
            225,
        ),
        (cif().replace("_cell_", "_cell.").replace("_site_", "_site."), "NaCl", 225),
        (cif(sites=SALT + "\nNa2 .5 .5 0 1"), "NaCl", 225),
        (cif().replace("Na1", "Na\xb11").encode("latin-1"), "NaCl", 225),
        (cif(sites="K 0 0 0 .26\nNa 0 0 0 .75\nCl .5 .5 .5 1"), "K0.26Na0.75Cl", 225),
        (cif(sites="CA1 0 0 0 1\nOH1 .5 .5 .5 .5\nWat2 .5 .5 .5 .5"), "CaO", 225),
        (cif(sites="CO1 0 0 0 1\nTi .5 .5 .5 1", formula="C Ti"), "TiC", 225),
        (cif(sites="Li 0 0 0 1\nD .5 .5 .5 1"), "LiH", 225),
        (
            cif(
                "R -3 c", "5.13 5.13 5.13 55.3 55.3 55.3", "Al .352 .352 .352 1\nO .556 .944 .25 1"
            ),
            "Al2O3",
            167,
        ),
        (cif("P 63/m m c", "3.2 3.2 5.2 90 90 120", "Mg 0.33 0.67 0.25 1"), "Mg", 194),
        (cif("F d -3 m", "8.08 8.08 8.08 90 90 90", SPINEL, "Mg Al2 O4"), "MgAl2O4", 227),
        (cif("F d -3 m :2", "8.08 8.08 8.08 90 90 90", SPINEL), "MgAl2O4", 227),
        (cif("", extra="_space_group_IT_number 225"), "NaCl", 225),
        (cif(extra="loop_\n_symmetry_equiv_pos_as_xyz\nx,y,z"), "NaCl", 225),
        (
            cif(
                "",
                "2.87 2.87 2.87 90 90 90",
                "Fe 0 0 0 1",
                extra="loop_\n_space_group_symop_magn_operation.xyz\nx,y,z,+1\n"
                "loop_\n_space_group_symop_magn_centering.xyz\nx,y,z,+1\nx+1/2,y+1/2,z+1/2,-1",
            ),
            "Fe",
            229,
        ),
    ],
    ids=lambda value: value if len(str(value)) < 15 else "",
)
def test_cifs_as_they_are_really_written(text, formula, group):
    assert read(text) == (formula, group, [])


def test_says_when_the_atoms_disagree_with_the_formula():
    assert "The atoms give NaCl, but the file states Na2 Cl" in read(cif(formula="Na2 Cl"))[2][0]


def test_impossible_coordinates_from_an_older_origin_are_moved_with_a_note():
    sites = "Ca .25 .25 .25 1\nC 0 0 0 1\nO .257 -.257 0 1"
    formula, group, notes = read(
        cif("R -3 c", "6.375 6.375 6.375 46.07 46.07 46.07", sites, "C Ca O3")
    )
    assert (formula, group) == ("CaCO3", 167)
    assert "Moved by 0.25" in notes[0]


def test_of_several_blocks_the_one_used_is_told_or_picked():
    text = (
        "data_global\n_journal_year 1990\n"
        + cif()
        + cif().replace("test", "other").replace("Na", "K")
    )
    assert "the first was used" in read(text)[2][0]
    assert read(text, "other") == read(text, "2") == ("KCl", 225, [])


@pytest.mark.parametrize(
    ("gamma", "formula", "extra"),
    [("?", None, ""), ("90", "Zn O", ""), ("90", "Zn O", "_space_group_name_Hall 'P 6c -2c'")],
)
def test_a_hexagonal_cell_left_at_right_angles_is_put_right_aloud(gamma, formula, extra):
    sites = "Zn .3333 .6667 0 1\nO .3333 .6667 .382 1"
    *found, (note,) = read(cif("P 63 m c", f"3.25 3.25 5.21 90 90 {gamma}", sites, formula, extra))
    assert found == ["ZnO", 186]
    assert "120°" in note


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10 20\n11 25", "not a CIF"),
        ("data_x\n_cell_length_a 4", "no atoms"),
        (cif(""), "neither symmetry operations"),
        (cif("P 63/m m c"), "contradict its space group"),
        (cif("P 63/m m c", formula="Na Cl"), "contradict its space group"),
        (cif("", "5 6 7 90 90 90", extra=FOURFOLD), "contradict its symmetry operations"),
        (cif("", "5 5 7 90 90 120", extra=FOURFOLD), "contradict its symmetry operations"),
        (cif("P n -3 m", "9 9 9 90 90 90", "Na 0 0 0 1"), "several settings or origins"),
        (cif(cell="5 5 ? 90 90 90"), "describe no cell"),
        (cif(sites="Xx 0 0 0 1"), "names no element"),
        (cif(sites="Na 0 0 zero 1"), "not a number"),
        (cif()[:-8], "not a valid CIF"),
        (cif(cell=".564 .564 .564 90 90 90"), "must be in Å"),
        ("salt\n1\n4 0 0\n0 4 0\n0 0 4\n1 1\nDirect\n0 0 0\n.5 .5 .5", "names no elements"),
        ('{"sites": 3}', "not a pymatgen structure"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_too_many_atoms_are_refused():
    sites = "\n".join(
        f"C {x:.4f} {y:.4f} {z:.4f} 1" for x, y, z in np.random.default_rng(0).random((60, 3))
    )
    with pytest.raises(LimitError):
        read(cif(cell="40 40 40 90 90 90", sites=sites))


def test_json_cannot_name_a_module_to_import():
    document = RUTILE.as_dict()
    document["sites"][0]["properties"] = {"x": {"@module": "no_such_module", "@class": "X"}}
    assert read(json.dumps(document))[0] == "TiO2"


@settings(max_examples=300)
@given(st.text("0123456789.-?'() \n_;NaxyZ/", max_size=8), st.integers(0, 420), st.integers(0, 6))
def test_damage_gives_a_structure_or_an_input_error(noise, start, length):
    text = cif(formula="Na Cl")
    with suppress(InputError):
        assert 1 <= read(text[:start] + noise + text[start + length :])[1] <= 230
