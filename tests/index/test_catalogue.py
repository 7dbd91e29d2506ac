import json
import shutil
import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matclip.api import InputError, Library, NotReadyError
from matclip.index.structure_types import structure_types
from matclip.model.checkpoint import BUNDLED
from pymatgen.core import Composition, Lattice
from samples import (
    CALCITE,
    FLUORITE,
    HALF_HEUSLER,
    RUTILE,
    ZINCITE,
    build,
    cell_of,
    dft_rows,
    perovskite,
    write_table,
)


def test_the_starter_catalogue_is_whole_and_keeps_provenance(library):
    assert library.source_counts() == {"amcsd": 9275, "mp": len(dft_rows())}
    altaite = library.material("amcsd-5")
    assert (altaite.formula, altaite.name, altaite.method, altaite.ambient) == (
        "TePb",
        "Altaite",
        "experiment",
        True,
    )
    assert "American Mineralogist" in altaite.citation
    assert library.material("amcsd-12896").ambient is False  # beryllium at 895 °C
    assert library.material("amcsd-18098").formula == "Zn0.73Fe0.27S"


def test_every_formula_parses(library):
    assert all(Composition(f).num_atoms > 0 for f in set(library.searchable.generation["formula"]))


def test_a_missing_value_is_null_and_a_twin_lends_its_own(library):
    assert library.material("mp-11").formula == "NaN"
    assert library.material("mp-11").properties["bulk_modulus"].value is None
    assert library.material("mp-11").properties["band_gap"].origin == "predicted"
    measured = next(
        i for i in library.material("mp-1").same_phase if library.material(i).name == "Rutile"
    )
    gap = library.material(measured).properties["band_gap"]
    assert (gap.value, gap.origin, gap.from_id) == (1.8, "computed", "mp-1")


def test_importing_twice_changes_nothing(small_library, dft_table):
    before = small_library.searchable.generation.folder
    report = small_library.import_source(dft_table)
    assert (report.added, report.updated, report.unchanged) == (0, 0, len(dft_rows()))
    assert small_library.searchable.generation.folder == before


def test_a_changed_entry_keeps_its_key_and_a_bad_one_is_skipped_with_its_reason(
    small_library, tmp_path
):
    keys = small_library.catalogue.keys_and_digests()[:, 0].tolist()
    good = dft_rows()[0]
    rows = [
        good | {"band_gap": 2.5},
        good | {"id": "flat", "lattice": [0.0] * 9},
        good | {"id": "short", "frac_coords": [0.0] * 3},
        good,
    ]
    report = small_library.import_source(write_table(tmp_path / "new.parquet", rows))
    reasons = dict(report.skipped)
    assert report.updated == 1
    assert "flat" in reasons["flat"]
    assert "unequal" in reasons["short"]
    assert "same id" in reasons["mp-1"]
    assert small_library.material("mp-1").properties["band_gap"].value == 2.5
    assert small_library.catalogue.keys_and_digests()[:, 0].tolist() == keys


def test_cifs_of_one_name_do_not_replace_each_other(small_library, tmp_path):
    for folder, structure in (("a", FLUORITE), ("b", CALCITE)):
        (tmp_path / "cifs" / folder).mkdir(parents=True)
        (tmp_path / "cifs" / folder / "Sample 1.CIF").write_text(structure.to(fmt="cif"))
    (tmp_path / "cifs" / "notes.cif").write_text("not a structure")
    report = small_library.import_source(tmp_path / "cifs")
    assert (report.added, [name for name, _ in report.skipped]) == (2, ["notes.cif"])
    assert small_library.search_structure(CALCITE, source="local").matches[0].identical


def test_a_source_that_is_not_there_is_named(small_library, tmp_path):
    with pytest.raises(InputError, match="neither a file"):
        small_library.import_source(tmp_path / "nothing")


def test_a_newer_catalogue_is_refused(small_library):
    sqlite3.connect(small_library.catalogue.path).execute("PRAGMA user_version = 99")
    with pytest.raises(NotReadyError, match="Upgrade"):
        Library(small_library.home).reindex()


def test_an_index_is_never_searched_with_another_checkpoint(small_library, tmp_path):
    other = shutil.copytree(BUNDLED, tmp_path / "other")
    (other / "config.json").write_text(json.dumps(json.loads((other / "config.json").read_text())))
    serving, changed = small_library.searchable, Library(small_library.home, other)
    with pytest.raises(NotReadyError, match="another checkpoint"):
        changed.search_text("TiO2")
    changed.make_ready()  # as the service does at its start
    assert changed.search_text("TiO2").matches[0].id == "mp-1"
    assert small_library.searchable is serving


@given(st.integers(0, 10**6), st.sampled_from([0.001, 0.3, 1.0]))
def test_a_filtered_search_is_exact(library, seed, share):
    index, random = library.searchable.generation.indexes["xrd"], np.random.default_rng(seed)
    count = len(library.searchable.generation)
    allowed, query = random.random(count) < share, random.normal(size=256).astype(np.float32)
    rows, scores = index.search(query, 20, allowed)
    assert allowed[rows].all()
    expected = np.sort(index.vectors(np.flatnonzero(allowed)) @ query)[::-1][:20]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


TILTED = build(
    "Pnma",
    Lattice.orthorhombic(5.61, 7.67, 5.35),
    Gd=(0.056, 0.25, 0.984),
    Fe=(0, 0, 0.5),
    O1=(0.467, 0.25, 0.1),
    O2=(0.302, 0.051, 0.696),
)


@pytest.mark.parametrize(
    ("structure", "types"),
    [
        (RUTILE, ["rutile"]),
        (ZINCITE, ["wurtzite"]),
        (FLUORITE, ["fluorite"]),
        (FLUORITE.copy().replace_species({"Ca": "S", "F": "Li"}), ["antifluorite"]),
        (HALF_HEUSLER, ["half-Heusler", "Heusler"]),
        (perovskite("Cs", "Pb", "I", 6.29), ["perovskite"]),
        (perovskite("Sn", "O", "Sr", 5.12), ["antiperovskite"]),
        (TILTED, ["perovskite"]),
        (CALCITE, ["calcite"]),
    ],
    ids=lambda value: getattr(value, "reduced_formula", ""),
)
def test_structure_types(structure, types):
    assert structure_types(cell_of(structure)) == types
