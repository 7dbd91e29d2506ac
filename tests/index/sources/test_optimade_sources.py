import socket
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import replace

import httpx
import numpy as np
import pytest
import uvicorn
from matclip.index.sources import optimade_api
from matclip.index.sources.network import DownloadError
from matclip.materials.errors import InputError
from optimade.server.config import ServerConfig
from optimade.server.create_app import create_app
from providers import Reply, add_optimade, load, optimade_entry, serving, stored
from samples import CORUNDUM, FLUORITE, GOLD, RUTILE, ZINCITE, rock_salt

WUESTITE = rock_salt("Fe", "O", 4.3).replace_species({"Fe": {"Fe": 0.75, "Mg": 0.125}})
STRUCTURES = [RUTILE, CORUNDUM, FLUORITE, GOLD, ZINCITE, WUESTITE]
ENTRIES = [optimade_entry(f"s{n}", structure) for n, structure in enumerate(STRUCTURES)]
ALL = [entry["id"] for entry in ENTRIES]
PAGES = "/v1/structures"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:optimade")


@pytest.fixture
def site(monkeypatch):
    with serving(monkeypatch) as site:
        add_optimade(site, ENTRIES)
        yield site


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The consortium's own server. Its test data stays out, since that fetches a list online."""
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = create_app(
        ServerConfig(
            insert_test_data=False,
            database_backend="mongomock",
            mongo_database=uuid.uuid4().hex,
            base_url=url,
            page_limit_max=4,
            log_dir=tmp_path_factory.mktemp("logs"),
        )
    )
    molecule = optimade_entry("molecule", GOLD, dimension_types=[0, 0, 0], nperiodic_dimensions=0)
    app.state.entry_collections["structures"].insert(
        [entry | {"last_modified": None} for entry in (*ENTRIES, molecule)]
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.02)
    yield url
    server.should_exit = True
    thread.join()


def own_ids(loaded):
    return [material_id.rpartition("-")[2] for material_id in loaded]


def offsets(site):
    return [int(request.query.get("page_offset", 0)) for request in site.asked(PAGES)]


def test_the_reference_server_becomes_searchable(reference, small_library):
    report = small_library.import_source(reference)
    assert own_ids(report.ids) == ALL
    assert [reason for _, reason in report.skipped] == ["It is not periodic in three dimensions."]
    rutile, wuestite = map(small_library.material, (report.ids[0], report.ids[-1]))
    assert (rutile.formula, rutile.spacegroup_number, rutile.method) == ("TiO2", 136, "dft")
    assert (wuestite.formula, wuestite.spacegroup_number) == ("Mg0.125Fe0.75O", 225)
    assert httpx.get(rutile.url, trust_env=False).json()["data"]["id"] == "s0"
    assert small_library.search_structure(FLUORITE, source="exmpl").matches[0].id == report.ids[2]
    assert small_library.import_source(f"{reference}/v1/").unchanged == len(ALL)
    assert stored(small_library.home / "downloads") == []


@pytest.mark.parametrize(("choice", "count"), [(0, 2), (1, 2), (2, 4)])
def test_the_reference_server_understands_each_filter(reference, choice, count):
    chosen = optimade_api._filters(optimade_api.ElementFilter.of("ti,O,Zn,Fe"))[choice]
    reply = httpx.get(
        f"{reference}{PAGES}", params=chosen | {"page_limit": 1}, trust_env=False
    ).json()
    assert reply["meta"]["data_returned"] == count


def test_elements_hold_whether_or_not_the_server_filters(reference, site, tmp_path):
    for url in (reference, site.url):
        assert own_ids(load(url, tmp_path, elements=["Ti", "O", "Zn", "Fe"])) == ["s0", "s4"]


def test_a_filter_that_is_not_implemented_gives_way(site, tmp_path):
    site.meddle = lambda request, reply: (
        Reply(status=501) if "ONLY" in request.query.get("filter", "") else reply
    )
    assert own_ids(load(site.url, tmp_path, elements="Au")) == ["s3"]
    assert site.asked(PAGES)[-3].query["filter"].startswith('NOT elements HAS ANY "H","He"')


@pytest.mark.parametrize(
    "spell",
    [
        lambda href: href,
        lambda href: href[href.index("?") :],
        lambda href: href.replace("http:", "https:").replace(PAGES, "/inner"),
        lambda href: None,
    ],
    ids=["string", "relative", "inner address", "missing"],
)
def test_every_kind_of_next_link_is_followed(site, tmp_path, spell):
    def meddle(request, reply):
        if request.path == PAGES and (link := reply.body["links"]["next"]):
            reply.body["links"]["next"] = spell(link["href"])
        return reply

    site.meddle = meddle
    assert own_ids(load(site.url, tmp_path)) == ALL


def test_paging_in_a_loop_ends(site, tmp_path):
    pages = site.routes[PAGES]
    site.routes[PAGES] = lambda request: pages(replace(request, query={}))
    with pytest.raises(DownloadError, match="no new entries"):
        load(site.url, tmp_path)


def test_a_delay_between_pages_is_kept(site, tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    site.meddle = lambda _, reply: replace(
        reply, body=reply.body | {"meta": reply.body.get("meta", {}) | {"request_delay": 7}}
    )
    load(site.url, tmp_path)
    assert pauses == [7, 7]


def test_a_killed_command_resumes_and_a_later_one_sees_new_entries(site, tmp_path, monkeypatch):
    killed, downloads = threading.Event(), tmp_path / "downloads"
    site.meddle = lambda request, reply: (
        replace(reply, cut=9, stall=killed) if request.query.get("page_offset") == "4" else reply
    )
    monkeypatch.setenv("MATCLIP_HOME", str(tmp_path))
    with subprocess.Popen([sys.executable, "-m", "matclip.cli", "import", site.url]) as process:
        while process.poll() is None and 4 not in offsets(site):
            time.sleep(0.02)
        process.kill()
    killed.set()
    site.meddle = lambda _, reply: reply
    assert own_ids(load(site.url, downloads)) == ALL
    assert offsets(site) == [0, 2, 4, 4]
    add_optimade(site, [optimade_entry("new", GOLD), *ENTRIES])
    assert own_ids(load(site.url, downloads)) == ["new", *ALL]


@pytest.mark.parametrize("expired", [False, True])
def test_saved_pages_are_dropped_for_another_query_or_an_expired_link(site, tmp_path, expired):
    site.meddle = lambda request, reply: (
        Reply(status=502) if "page_offset" in request.query else reply
    )
    with pytest.raises(DownloadError, match="502"):
        load(site.url, tmp_path, elements=() if expired else "Au")
    site.requests.clear()
    site.meddle = lambda _, reply: Reply(status=410) if offsets(site) == [2] else reply
    assert own_ids(load(site.url, tmp_path)) == ALL
    assert offsets(site) == [2] * expired + [0, 2, 4]


def test_no_provider_takes_the_ids_of_another(site, tmp_path):
    entries = [optimade_entry(name, GOLD) for name in ("149", "a/b", "a?b", "a_b")]
    for base in ("/pbe", "/scan"):
        add_optimade(site, entries, base, prefix="mp")
    loaded = load(f"{site.url}/pbe", tmp_path) | load(f"{site.url}/scan", tmp_path)
    assert len(loaded) == 8
    assert all(name.startswith("optimade-mp-") and "/" not in name for name in loaded)
    assert {deposit.provenance.source for deposit in loaded.values()} == {"optimade-mp"}


@pytest.mark.parametrize(
    ("prefix", "measured", "stated", "method", "ambient"),
    [
        ("lab", False, {}, "dft", None),
        ("lab", True, {}, "experiment", True),
        ("lab", False, {"optimization_type": "experimental"}, "experiment", True),
        ("lab", True, {"optimization_type": "hybrid"}, "dft", None),
        ("cod", False, {"_cod_celltemp": 100}, "experiment", False),
        ("cod", False, {"_cod_method": "theoretical"}, "dft", None),
    ],
)
def test_measured_takes_evidence(site, tmp_path, prefix, measured, stated, method, ambient):
    add_optimade(site, [ENTRIES[0] | stated], prefix=prefix, fields=stated)
    (deposit,) = load(site.url, tmp_path, measured=measured).values()
    assert (deposit.provenance.method, deposit.provenance.ambient) == (method, ambient)
    assert set(stated) <= set(site.asked(PAGES)[0].query["response_fields"].split(","))


def test_assemblies_and_asymmetric_units_are_filled_in(site, tmp_path):
    assembly = {"sites_in_groups": [[0], [1]], "group_probabilities": [0.3, 0.7]}
    unit = {
        "site_coordinate_span": "asymmetric_unit",
        "fractional_site_positions": [[0.1, 0.2, 0.3]],
        "species_at_sites": ["Au"],
        "space_group_symmetry_operations_xyz": ["x,y,z", "-x,-y,-z"],
    }
    add_optimade(
        site, [optimade_entry("a", GOLD, assemblies=[assembly]), optimade_entry("b", GOLD, **unit)]
    )
    split, expanded = (deposit.crystal for deposit in load(site.url, tmp_path).values())
    assert split.occupancies.tolist() == [0.3, 0.7, 1, 1]
    assert np.allclose(expanded.positions, [[0.1, 0.2, 0.3], [0.9, 0.8, 0.7]])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"dimension_types": [1, 1, 0]}, "not periodic"),
        ({"cartesian_site_positions": None}, "no positions"),
        ({"lattice_vectors": [[1, 0, 0]] * 3}, "Singular"),
        ({"lattice_vectors": [[None] * 3] * 3}, "not a finite number"),
        ({"species_at_sites": ["Au"]}, "wrong shape"),
        ({"species": [{"name": "Au", "chemical_symbols": ["X"], "concentration": [1]}]}, "'X'"),
        ({"species": [ENTRIES[3]["species"][0] | {"attached": ["O"]}]}, "other than hydrogen"),
        ({"structure_features": ["implicit_atoms"], "chemical_formula_reduced": "AuO"}, "other"),
        ({"site_coordinate_span": "molecular_entities"}, "do not fill a cell"),
    ],
)
def test_what_cannot_be_represented_is_skipped_with_its_reason(site, tmp_path, change, reason):
    add_optimade(site, [ENTRIES[3] | change, ENTRIES[0]])
    skipped, kept = load(site.url, tmp_path).values()
    assert reason in skipped
    assert len(kept.crystal.numbers) == len(RUTILE)


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/v1/info", b"<html>", "does not answer as an OPTIMADE provider"),
        ("/v1/info", {"data": {"attributes": {"is_index": True}}}, "index of databases"),
        (PAGES, {"data": [7]}, "no id"),
    ],
)
def test_an_address_that_is_no_database_is_refused(site, tmp_path, path, body, message):
    site.routes[path] = lambda _: Reply(body)
    with pytest.raises(DownloadError, match=message):
        load(site.url, tmp_path)


def test_a_password_is_neither_sent_nor_shown(site, tmp_path):
    with pytest.raises(InputError) as refusal:
        load(site.url.replace("//", "//me:hunter2@"), tmp_path)
    assert ("hunter2" in str(refusal.value), site.requests) == (False, [])
