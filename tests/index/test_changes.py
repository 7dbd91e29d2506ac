"""Adding, removing, exporting and restoring."""

import shutil
import sqlite3

import numpy as np
import pytest
from filelock import FileLock
from matclip.api import InputError, Library, NotFoundError, NotReadyError
from samples import CALCITE, FLUORITE, RUTILE, ZINCITE, dft_rows, simulate


def cif(structure):
    return structure.to(fmt="cif").replace("pymatgen", "a lab").encode()


def stored(library):
    rows = sqlite3.connect(library.catalogue.path).execute("SELECT * FROM materials ORDER BY key")
    return [row[1:] for row in rows]


def test_an_added_cif_is_found_at_once_by_another_reader_until_it_is_removed(small_library):
    reader, scan = Library(small_library.home), simulate([(CALCITE, 1)])
    before = reader.source_counts()
    (added,) = small_library.add_cif(cif(CALCITE), r"C:\my data\chalk.cif").ids
    assert added.startswith("local-chalk-")
    assert reader.identify(scan, wavelength="Cu").phases[0].id == added
    assert small_library.add_cif(cif(CALCITE), "chalk.cif").unchanged == 1
    begun = reader.searchable
    assert small_library.remove(added) == 1
    small_library.reindex()
    assert reader.source_counts() == before
    assert begun.material(added, 1.54).formula == "CaCO3"
    with pytest.raises(NotFoundError):
        reader.material(added)


def test_one_unknown_id_removes_nothing(small_library):
    with pytest.raises(NotFoundError, match="mp-999"):
        small_library.remove("mp-1", "mp-999")
    assert len(stored(small_library)) == len(dft_rows())


def test_an_emptied_catalogue_says_so_and_can_be_filled_again(small_library):
    assert small_library.remove(source="mp") == len(dft_rows())
    with pytest.raises(NotReadyError, match="nothing to search"):
        small_library.search_text("oxides")
    small_library.add_cif(cif(RUTILE))
    assert small_library.source_counts() == {"local": 1}


def test_a_writer_does_not_wait_for_ever_behind_another(small_library):
    with FileLock(small_library.home / "write.lock"), pytest.raises(NotReadyError, match="import"):
        small_library.add_cif(cif(RUTILE), wait=0.05)


def test_a_series_of_changes_gives_the_index_of_a_fresh_build(small_library):
    changes = [
        lambda: small_library.add_cif(cif(RUTILE)),  # joins the phase of mp-1, and borrows its gap
        lambda: small_library.add_cif(cif(ZINCITE)),
        lambda: small_library.remove("mp-1"),
        lambda: small_library.add_cif(cif(FLUORITE)),
        lambda: small_library.remove("mp-5"),
    ]
    shard_counts = set()
    for change in changes:
        change()
        ours = small_library.searchable.generation
        shard_counts.add(len(ours.shards.parts))
        fresh = Library(small_library.home.with_name("fresh"))
        shutil.copytree(small_library.home, fresh.home, dirs_exist_ok=True)
        fresh.reindex()
        theirs, rows = fresh.searchable.generation, np.arange(len(ours))
        for name in set(theirs.table.column_names) - {"place"}:
            assert ours[name].tolist() == pytest.approx(
                theirs[name].tolist(), abs=1e-3, nan_ok=True
            )
        assert [ours.entry(row).provenance.id for row in rows] == ours["id"].tolist()
        for name, index in theirs.indexes.items():
            vectors = index.vectors(rows)
            np.testing.assert_allclose(ours.indexes[name].vectors(rows), vectors, atol=1e-4)
            found, _ = ours.indexes[name].search(vectors[-1], 3, rows % 3 != 1)
            assert found.tolist() == index.search(vectors[-1], 3, rows % 3 != 1)[0].tolist()
    assert shard_counts == {1, 2}
    assert len(list((small_library.home / "index").glob("generation-*"))) == 2


def test_the_index_alone_is_enough_to_search(small_library, tmp_path):
    shutil.copytree(small_library.home / "index", tmp_path / "replica" / "index")
    replica = Library(tmp_path / "replica")
    replica.make_ready()
    assert replica.material("mp-1") == small_library.material("mp-1")
    assert [path.name for path in replica.home.iterdir()] == ["index"]
    with pytest.raises(NotReadyError, match="no catalogue"):
        replica.add_cif(cif(RUTILE))
    assert replica.source_counts() == small_library.source_counts()


def test_a_deleted_index_is_built_again(small_library):
    for shard in (small_library.home / "index").glob("shard-*"):
        shutil.rmtree(shard)
    library = Library(small_library.home)
    library.make_ready()
    assert library.source_counts() == {"mp": len(dft_rows())}


def test_an_export_comes_back_with_nothing_lost(library, tmp_path):
    library.export(tmp_path / "lab.sqlite")
    copy = Library(tmp_path / "copy")
    shutil.copytree(library.home / "index", copy.home / "index")  # spares embedding it all again
    assert copy.import_source(tmp_path / "lab.sqlite").added == len(stored(library))
    assert stored(copy) == stored(library)
    assert copy.import_source(tmp_path / "lab.sqlite").unchanged == len(stored(library))
    with pytest.raises(InputError, match="exists"):
        library.export(tmp_path / "lab.sqlite")


def test_a_damaged_export_adds_nothing(small_library, tmp_path):
    path, copy = tmp_path / "lab.sqlite", Library(tmp_path / "copy")
    small_library.export(path)
    with sqlite3.connect(path) as database:
        database.execute("UPDATE materials SET standard_cell = x'00' WHERE id = 'mp-9'")
    (tmp_path / "notes.sqlite").write_text("not a database")
    for damaged in (path, tmp_path / "notes.sqlite", tmp_path / "missing.sqlite"):
        with pytest.raises(InputError, match="not a whole MatCLIP export"):
            copy.import_source(damaged)
    assert stored(copy) == []
