import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from matclip.api import MAX_FILE_BYTES
from pymatgen.core import Structure
from samples import CALCITE, RUTILE, columns, simulate

ROOT = Path(__file__).parents[2]
X, Y = simulate([(RUTILE, 1)])
SCAN = {"two_theta": X.tolist(), "intensity": Y.tolist()}
CIF = {"file": ("a.cif", CALCITE.to(fmt="cif"))}
SCAN_FILE = {"file": ("a.xy", columns(X, Y))}


def test_health_counts_the_materials(http, library):
    assert http.get("/health").json()["materials"] == sum(library.source_counts().values())


def test_a_scan_as_json_and_as_a_file_give_one_answer(http):
    options = {"elements": "Ti,O", "top_k": 3}
    as_json = http.post("/v1/search/xrd", json=SCAN, params=options).json()
    as_file = http.post("/v1/search/xrd/file", files=SCAN_FILE, params=options).json()
    assert as_json["matches"][0]["id"] == as_file["matches"][0]["id"] == as_json["phases"][0]["id"]
    assert as_json["confidence"] == pytest.approx(as_file["confidence"], abs=1e-3)
    assert (as_file["query"]["two_theta_min"], as_file["query"]["wavelength"]) == (10, 1.5406)
    assert "No wavelength was given" in as_file["warnings"][0]
    gap = as_json["matches"][0]["properties"]["band_gap"]
    assert (gap["value"], gap["unit"], gap["origin"]) == (1.8, "eV", "computed")


def test_structure_and_text_searches_take_the_same_filters(http):
    options = {"source": "mp", "band_gap_min": 5, "spacegroup": "R-3c"}
    by_structure = http.post("/v1/search/structure", files=CIF, params=options).json()
    by_text = http.get("/v1/search/text", params={"q": "oxides"} | options).json()
    assert by_structure["query"]["formula"] == "CaCO3"
    assert (
        [m["id"] for m in by_structure["matches"]]
        == [m["id"] for m in by_text["matches"]]
        == ["mp-2"]
    )


@pytest.mark.parametrize(
    ("route", "request_"),
    [
        ("xrd", {"json": SCAN}),
        ("xrd/file", {"files": SCAN_FILE}),
        ("structure", {"files": CIF}),
        ("text", {"json": {"text": "cubic oxide"}}),
    ],
)
def test_embeddings_have_unit_length(http, route, request_):
    vector = http.post(f"/v1/embed/{route}", **request_).json()["embedding"]
    assert (len(vector), np.linalg.norm(vector)) == (256, pytest.approx(1, abs=1e-5))


@pytest.mark.parametrize(
    ("route", "request_", "labels"),
    [
        ("structure", {"files": CIF}, ["carbonate", "metal", "sulfide"]),
        ("xrd", {"json": SCAN}, ["rutile", "garnet", "rock salt"]),
        ("xrd/file", {"files": SCAN_FILE}, ["tetragonal", "triclinic"]),
    ],
)
def test_zero_shot_labels(http, route, request_, labels):
    reply = http.post(f"/v1/classify/{route}", params={"label": labels[::-1]}, **request_).json()
    assert next(iter(reply["probabilities"])) == labels[0]
    assert sum(reply["probabilities"].values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.filterwarnings("ignore:Issues encountered while parsing CIF")
def test_a_material_comes_with_its_cif_and_pattern(http):
    material = http.get("/v1/materials/mp-1", params={"wavelength": "Co"}).json()
    strongest = max(material["pattern"]["reflections"], key=lambda line: line["intensity"])
    assert (strongest["hkl"], strongest["two_theta"]) == ([1, 1, 0], pytest.approx(31.7, abs=0.05))
    assert Structure.from_str(material["cif"], "cif").matches(RUTILE)
    assert http.get("/v1/materials/mp-1/cif").text == material["cif"]


@pytest.mark.parametrize(
    ("route", "request_", "status", "cause"),
    [
        ("search/xrd", {"json": {"two_theta": [], "intensity": []}}, 422, "empty"),
        ("search/xrd", {"json": SCAN | {"intensity": [1, 2]}}, 422, "Unequal lengths"),
        ("search/xrd", {"json": {"intensity": [1]}}, 422, "two_theta"),
        ("search/xrd", {"json": SCAN | {"intensity": [None]}}, 422, "intensity.0"),
        (
            "search/xrd",
            {
                "content": json.dumps(SCAN | {"intensity": [float("nan")] * len(X)}),
                "headers": {"content-type": "application/json"},
            },
            422,
            "NaN",
        ),
        (
            "search/xrd",
            {"json": SCAN, "params": {"elements": "Ti,Xx"}},
            422,
            "Unknown element 'Xx'",
        ),
        ("search/xrd", {"json": SCAN, "params": {"wavelength": "Zn"}}, 422, "Unknown anode 'Zn'"),
        ("search/xrd", {"json": SCAN, "params": {"wavelength": "154"}}, 422, "must be 0.05 to 3"),
        ("search/xrd", {"json": SCAN, "params": {"source": "icsd"}}, 422, "Unknown source"),
        ("search/xrd", {"json": SCAN, "params": {"element": "Ti"}}, 422, "element"),
        ("search/xrd", {"json": SCAN, "params": {"top_k": 0}}, 422, "top_k"),
        ("search/xrd", {"json": SCAN, "params": {"pin": "mp-0"}}, 404, "mp-0"),
        ("search/xrd/file", {"files": {"file": ("a.xy", b"")}}, 422, "empty"),
        ("search/xrd/file", {"files": CIF}, 422, "pattern"),
        ("search/structure", {"files": SCAN_FILE}, 422, "not a CIF"),
        ("embed/text", {"json": {"text": "a" * 1001}}, 413, "limit"),
        ("classify/structure", {"files": CIF, "params": {"label": "metal"}}, 422, "from 2"),
    ],
)
def test_bad_input_gets_a_4xx_that_names_the_cause(http, route, request_, status, cause):
    reply = http.post(f"/v1/{route}", **request_)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_an_unknown_material_is_a_404(http):
    assert http.get("/v1/materials/mp-0").status_code == 404


def test_a_body_past_the_limit_is_refused_even_with_no_stated_length(http):
    chunks = (b" " * 2**20 for _ in range((MAX_FILE_BYTES >> 20) + 1))
    reply = http.post(
        "/v1/search/xrd", content=chunks, headers={"content-type": "application/json"}
    )
    assert reply.status_code == 413


def test_concurrent_clients_get_what_a_lone_one_does(http):
    def ask(number):
        if number % 2:
            return http.get("/v1/search/text", params={"q": "cubic sulfides"}).json()
        return http.post("/v1/search/xrd", json=SCAN, params={"wavelength": "Cu"}).json()

    alone = [ask(0), ask(1)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(16))) == alone * 8


def test_the_committed_openapi_file_is_current_and_its_example_works(http):
    served = http.get("/openapi.json").json()
    assert served == json.loads((ROOT / "docs/openapi.json").read_text()), "run `make openapi`"
    example = served["components"]["schemas"]["PatternBody"]["examples"][0]
    assert "NaCl" in [
        m["formula"] for m in http.post("/v1/search/xrd", json=example).json()["matches"][:3]
    ]
