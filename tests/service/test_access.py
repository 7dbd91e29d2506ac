import errno
import json
from pathlib import Path

import pytest
from matclip.api import InputError, Library
from matclip.index.builder import Builder
from matclip.service.settings import read_settings
from samples import FLUORITE, ZINCITE, columns, simulate

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/openapi.json").read_text(encoding="utf-8"))
CIF = {"file": ("../../run 7.cif", FLUORITE.to(fmt="cif"))}
KEY = {"Authorization": "Bearer secret"}


@pytest.fixture
def writer(serving, small_library):
    with serving(small_library, api_key="secret") as client:
        client.headers.update(KEY)
        yield client


def test_a_cif_is_searchable_at_once_and_can_be_removed(writer):
    added = writer.post("/v1/materials", files=CIF)
    name = added.json()["id"]
    assert (added.status_code, name[:12]) == (201, "local-run-7-")
    scan = {"file": ("a.xy", columns(*simulate([(FLUORITE, 1)])))}
    for reply in (
        writer.post("/v1/search/xrd/file", files=scan),
        writer.post("/v1/search/structure", files=CIF),
        writer.get("/v1/search/text", params={"q": "calcium fluoride"}),
    ):
        assert reply.json()["matches"][0]["id"] == name
    again = writer.post("/v1/materials", files=CIF)
    assert (again.status_code, again.json()["ids"]) == (200, [name])
    address = f"/v1/materials/{name}"
    asked = (writer.delete, writer.get, writer.delete)
    assert [ask(address).status_code for ask in asked] == [204, 404, 404]
    assert writer.get("/health").json()["sources"] == {"mp": 12}


def test_only_local_entries_are_removed_and_only_structures_added(writer):
    assert writer.delete("/v1/materials/mp-1").status_code == 403
    assert writer.post("/v1/materials", files={"file": ("a.cif", "data_x")}).status_code == 422
    two = ZINCITE.to(fmt="cif") + "data_broken\n_atom_site_fract_x 0\n"
    reply = writer.post("/v1/materials", files={"file": ("two.cif", two)}).json()
    assert (len(reply["ids"]), len(reply["skipped"])) == (1, 1)
    assert writer.get("/health").json()["sources"] == {"mp": 12, "local": 1}


def test_adding_a_cif_whose_atoms_disagree_with_its_formula_says_so(writer):
    assert writer.post("/v1/materials", files=CIF).json()["warnings"] == []
    wrong = ZINCITE.to(fmt="cif").replace("'Zn2 O2'", "'Zn O2'")
    reply = writer.post("/v1/materials", files={"file": ("a.cif", wrong)}).json()
    (warning,) = reply["warnings"]
    assert warning.startswith(f"{reply['id']}: The atoms give ZnO, but")


def test_a_retry_finishes_a_removal_that_failed(writer, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    address = "/v1/materials/" + writer.post("/v1/materials", files=CIF).json()["id"]
    with monkeypatch.context() as patch:
        patch.setattr(Builder, "update", disk_full)
        assert writer.delete(address).status_code == 507
    asked = (writer.get, writer.delete, writer.get)
    assert [ask(address).status_code for ask in asked] == [200, 204, 404]


def test_writing_is_off_without_a_key(serving, small_home):
    with serving(Library(small_home)) as client:
        for headers in ({}, KEY, {"X-API-Key": ""}):
            assert client.post("/v1/materials", files=CIF, headers=headers).status_code == 403
            assert client.delete("/v1/materials/local-1", headers=headers).status_code == 403


def test_the_key_is_checked_before_the_body_is_read_and_reads_stay_open(writer, half_sent):
    waiting = half_sent(writer, "/v1/materials", 1000, "multipart/form-data; boundary=x")
    refusal = waiting.getresponse()
    assert (refusal.status, refusal.getheader("WWW-Authenticate")) == (401, "Bearer")
    del writer.headers["Authorization"]
    assert writer.get("/v1/materials/mp-1").status_code == 200


def test_the_key_can_guard_every_route_but_health(serving, small_home):
    with serving(Library(small_home), api_key="secret", guard_reads=True) as client:
        for path, methods in SCHEMA["paths"].items():
            for method, operation in methods.items():
                expected = 200 if path == "/health" else 401
                assert client.request(method, path.format(id="mp-1")).status_code == expected
                assert ("security" in operation) == (expected == 401)
        keys = {"secret": 200, "secre": 401, "secrets": 401, "sécret": 401}
        for key, expected in keys.items():
            for name, value in (("X-API-Key", key), ("Authorization", f"Bearer {key}")):
                reply = client.get("/v1/materials/mp-1", headers={name: value.encode()})
                assert reply.status_code == expected


def test_guarding_reads_with_no_key_is_refused(monkeypatch):
    monkeypatch.setenv("MATCLIP_GUARD_READS", "1")
    with pytest.raises(InputError, match="MATCLIP_API_KEY is not"):
        read_settings()
