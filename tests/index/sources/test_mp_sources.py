import time

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from emmet.core.arrow import arrowize
from emmet.core.mpid import AlphaID
from emmet.core.summary import SummaryDoc
from matclip.index.sources import mp_client, network
from matclip.index.sources.mp_documents import FIELDS, id_of
from matclip.index.sources.network import DownloadError
from matclip.materials.errors import MatclipError
from providers import Reply, load, serving, stored
from samples import CORUNDUM, FLUORITE, GOLD, RUTILE, ZINCITE

KEY = "k" * 32
SUMMARY = "/materials/summary/"


def document(number, structure, **others):
    return {
        "material_id": str(AlphaID(number, padlen=8, prefix="mp")),
        "structure": structure.as_dict() | {"properties": None},
        "elements": [element.symbol for element in structure.composition],
        "deprecated": False,
        "theoretical": True,
        "builder_meta": {"license": "BY-C", "batch_id": "core"},
    } | others


DOCUMENTS = [
    document(
        1,
        RUTILE,
        theoretical=False,
        band_gap=1.75,
        formation_energy_per_atom=-3.5,
        energy_above_hull=0.0,
        total_magnetization=2.0,
        bulk_modulus={"voigt": 212.0, "reuss": 208.0, "vrh": 210.0},
        shear_modulus={"voigt": 120.0, "reuss": 100.0, "vrh": 110.0},
    ),
    document(149, GOLD),
    document(150, ZINCITE),
    document(151, CORUNDUM, deprecated=True),
    document(152, FLUORITE, builder_meta={"license": "BY-NC", "batch_id": "gnome_r2scan_statics"}),
]


def publish(site, folder, release, documents, **settings):
    """Adds to a real Delta table that has the schema of the project's own document model."""
    schema = pa.schema([field for field in arrowize(SummaryDoc) if field.name in FIELDS])
    table = pa.Table.from_pylist(documents, schema)
    table = table.append_column("version", [[release] * len(table)])
    write_deltalake(folder, table, partition_by="version", **{"mode": "append"} | settings)
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        site.routes[f"/collections/summary/{file.relative_to(folder)}"] = file.read_bytes()


def summaries(request):
    if request.headers.get("x-api-key") != KEY:
        return Reply({"detail": f"Unknown key {request.headers.get('x-api-key')}"}, 401)
    query = request.query
    found = [
        {name: entry.get(name) for name in query["_fields"].split(",")}
        for entry in DOCUMENTS
        if str(entry["deprecated"]) == query["deprecated"]
        and entry["builder_meta"]["batch_id"] != query.get("batch_id_not_eq")
        and (
            "chemsys" not in query
            or "-".join(sorted(entry["elements"])) in query["chemsys"].split(",")
        )
    ]
    page, size = int(query["_page"]), int(query["_per_page"])
    return Reply(
        {"data": found[(page - 1) * size : page * size], "meta": {"total_doc": len(found)}}
    )


@pytest.fixture
def site(monkeypatch, tmp_path):
    with serving(monkeypatch) as site:
        monkeypatch.setattr(mp_client, "PAGE_SIZE", 2)
        publish(site, tmp_path / "table", "2026-04-13", DOCUMENTS)
        heartbeat = {"db_version": "2026.04.13", "access_controlled_batch_ids": []}
        site.routes |= {"/heartbeat": lambda _: Reply(heartbeat), SUMMARY: summaries}
        yield site


@pytest.fixture(params=["open data", "client"])
def route(request, site, monkeypatch):
    monkeypatch.setenv("MP_API_KEY", KEY)
    return {"mirror": site.url} if request.param == "open data" else {}


@pytest.fixture
def downloads(tmp_path):
    return tmp_path / "downloads"


def test_entries_keep_their_ids_and_properties(route, site, small_library):
    report = small_library.import_source("mp", **route)
    assert (report.ids, report.updated, report.skipped) == (["mp-1", "mp-149", "mp-150"], 1, [])
    rutile, gold = map(small_library.material, report.ids[:2])
    values = {name: rutile.properties[name].value for name in FIELDS[-6:]}
    assert values == {
        "band_gap": 1.75,
        "formation_energy_per_atom": -3.5,
        "energy_above_hull": 0,
        "total_magnetization": 2,
        "bulk_modulus": 210,
        "shear_modulus": 110,
    }
    assert (rutile.spacegroup_number, rutile.method, rutile.observed) == (136, "dft", True)
    assert [name for name, p in gold.properties.items() if p.origin == "computed"] == ["density"]
    assert (gold.observed, gold.url) == (False, "https://materialsproject.org/materials/mp-149")
    assert any("x-api-key" in request.headers for request in site.requests) == (not route)


def test_gnome_comes_only_when_asked_for_and_names_its_licence(route, downloads):
    loaded = load("mp", downloads, gnome=True, **route)
    assert list(loaded) == ["mp-1", "mp-149", "mp-150", "mp-152"]
    assert ["BY-NC" in d.provenance.citation for d in loaded.values()] == [False] * 3 + [True]


@pytest.mark.parametrize("elements", ["Ti,O,Au", "Ti,O,Au,H,He,Li,Be,B,C"])
def test_elements_admit_every_subsystem(route, downloads, elements):
    assert list(load("mp", downloads, elements=elements, **route)) == ["mp-1", "mp-149"]


def test_spellings_of_an_id_agree():
    def spelled(*spellings):
        return {id_of({"material_id": spelling}) for spelling in spellings}

    assert spelled("mp-149", "mp-aaaaaaft", "aaaaaaft") == {"mp-149"}
    assert spelled("mvc-12") == {"mvc-12"}
    assert spelled("mp-aaazzzzz", "mp-zzzzz") == {"mp-aaazzzzz"}


def test_only_the_newest_release_is_read_and_kept(site, downloads, tmp_path):
    assert len(load("mp", downloads, mirror=site.url)) == 3
    publish(site, tmp_path / "table", "2026-09-28", DOCUMENTS[:1])
    withdrawn = {"mode": "overwrite", "predicate": "version = '2026-09-28'"}
    publish(site, tmp_path / "table", "2026-09-28", [document(7, GOLD)], **withdrawn)
    assert list(load("mp", downloads, mirror=site.url)) == ["mp-7"]
    assert [file.suffix for file in stored(downloads)].count(".parquet") == 1


@pytest.mark.parametrize(("suffix", "message"), [("0.json", "Delta"), (".parquet", "was deleted")])
def test_a_damaged_bucket_ends_in_a_message(site, downloads, suffix, message):
    site.routes |= {path: b"<html>" for path in site.routes if path.endswith(suffix)}
    with pytest.raises(DownloadError, match=message):
        load("mp", downloads, mirror=site.url)


def test_the_client_backs_off_and_resumes(site, downloads, monkeypatch):
    pauses = []
    monkeypatch.setenv("MP_API_KEY", KEY)
    monkeypatch.setattr(time, "sleep", pauses.append)
    busy = Reply(status=429, headers={"Retry-After": 600})
    monkeypatch.setattr(network, "ATTEMPTS_WHEN_BUSY", 3)
    site.meddle = lambda request, reply: busy if request.query.get("_page") == "2" else reply
    with pytest.raises(DownloadError, match="429"):
        load("mp", downloads)
    assert pauses == [600, 600]
    assert stored(downloads)
    assert not any(KEY.encode() in file.read_bytes() for file in stored(downloads))
    site.requests.clear()
    site.meddle = lambda _, reply: reply
    assert list(load("mp", downloads)) == ["mp-1", "mp-149", "mp-150"]
    assert [request.query["_page"] for request in site.asked(SUMMARY)] == ["2", "3"]


@pytest.mark.parametrize("key", ["w" * 32, "too-short"])
def test_a_wrong_key_is_refused_and_not_shown(site, downloads, monkeypatch, key):
    monkeypatch.setenv("MP_API_KEY", key)
    with pytest.raises(MatclipError, match="Correct MP_API_KEY") as refusal:
        load("mp", downloads)
    assert key not in str(refusal.value)
