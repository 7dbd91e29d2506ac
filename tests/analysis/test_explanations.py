import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from matclip.analysis.differences import Profile, differences
from matclip.analysis.similarity import LocalStructure, earth_movers_distances, pettifor_order
from matclip.api import InputError
from matclip.cli.main import app
from samples import CORUNDUM, GOLD, RUTILE, cell_of, perovskite, restated, rock_salt, wurtzite
from scipy.stats import wasserstein_distance
from typer.testing import CliRunner


def profile(structure):
    cell = cell_of(structure)
    return Profile.of(cell, cell.crystal.amounts)


def test_the_earth_movers_distance_agrees_with_scipy():
    numbers, steps = pettifor_order()
    places = np.concatenate([[0], np.cumsum(steps)])
    a, b = np.pad(np.random.default_rng(0).dirichlet(np.full(98, 0.05), 2), ((0, 0), (1, 0)))
    expected = wasserstein_distance(places, places, a[numbers], b[numbers])
    assert earth_movers_distances(a[:, None], b)[0] == pytest.approx(expected, rel=1e-4)


def test_local_structure_sees_geometry_and_not_cell_size_or_elements():
    structures = [
        rock_salt("Na", "Cl", 5.64),
        restated(rock_salt("Mg", "O", 4.2), 3),
        wurtzite("Zn", "O", 3.25, 5.2),
    ]
    salt, periclase, zincite = (LocalStructure.of(cell_of(s)) for s in structures)
    assert salt.distance(periclase) < 1e-3
    assert salt.distance(zincite) == pytest.approx(zincite.distance(salt))
    assert salt.distance(zincite) > 0.1


def test_sentences_state_what_was_computed():
    assert differences(
        profile(perovskite("Sr", "Ti", "O", 3.9)), profile(perovskite("La", "Ti", "O", 4.0))
    ) == [
        "La takes the place of Sr.",
        "The formal charge of La is +3, against +2 for Sr.",
        "The formal charge of Ti is +3, against +4.",
        "The formal d-electron count of Ti is 1, against 0.",
        "Its volume per atom is 8% larger.",
    ]
    polymorph = differences(
        profile(wurtzite("Ga", "N", 3.19, 5.19)), profile(rock_salt("Ga", "N", 4.24))
    )
    assert polymorph[:2] == ["It has the same formula.", "N has 6 nearest neighbours, against 4."]


@pytest.mark.parametrize(
    ("structure", "metal"), [(GOLD, True), (RUTILE, False)], ids=["Au", "TiO2"]
)
def test_counterfactuals_are_real_opposite_and_ranked(library, structure, metal):
    result = library.explain(structure)
    found = result.counterfactuals
    assert result.prediction.properties["is_metal"].value is metal
    assert [match.properties["is_metal"].value for match in found] == [not metal] * 10
    assert all(match.observed and match.differences for match in found)
    totals = [
        0.3 * d.composition + 0.5 * d.structure + 0.2 * d.volume
        for d in (m.distances for m in found)
    ]
    assert [match.distances.total for match in found] == pytest.approx(sorted(totals), abs=2e-4)
    assert found[0].formula in result.summary


def test_a_threshold_over_http_and_on_the_command_line(http, library, tmp_path):
    (tmp_path / "a.cif").write_text(CORUNDUM.to(fmt="cif"))
    options = {"property": "band_gap", "threshold": 3}
    reply = http.post("/v1/explain", files={"file": CORUNDUM.to(fmt="cif")}, params=options).json()
    assert all(match["properties"]["band_gap"]["value"] <= 3 for match in reply["counterfactuals"])
    command = ["explain", str(tmp_path / "a.cif"), "--property", "band_gap", "--threshold", "3"]
    printed = CliRunner().invoke(app, command, env={"MATCLIP_HOME": str(library.home)})
    assert reply["summary"] in printed.stderr
    with pytest.raises(InputError, match="threshold"):
        library.explain(CORUNDUM, "band_gap")


@pytest.fixture
def endpoint(monkeypatch):
    """An OpenAI-compatible server on loopback. Tests set `says` and `status`, and read `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, self.headers["Authorization"], body))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"content": server.says}}]}).encode()
            )

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.status, server.says = [], 200, "Gold is predicted to be a metal."
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {
        "URL": f"http://127.0.0.1:{server.server_port}/v1",
        "MODEL": "small",
        "KEY": "secret",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"MATCLIP_LLM_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()


def test_a_language_model_words_the_facts_only_when_one_is_configured(
    library, endpoint, monkeypatch
):
    worded = library.explain(GOLD)
    assert (worded.summary, worded.summary_origin) == (endpoint.says, "language model")
    ((path, authorization, body),) = endpoint.asked
    assert (path, authorization, body["model"]) == (
        "/v1/chat/completions",
        "Bearer secret",
        "small",
    )
    assert worded.counterfactuals[0].differences[0] in body["messages"][1]["content"]
    monkeypatch.delenv("MATCLIP_LLM_URL")
    assert library.explain(GOLD).summary_origin == "facts"
    assert len(endpoint.asked) == 1


@pytest.mark.parametrize(
    "fault", [{"status": 500}, {"says": "Its gap is 7.654 eV."}, {"says": None}]
)
def test_the_facts_stand_if_the_language_model_fails_or_invents(library, endpoint, fault):
    vars(endpoint).update(fault)
    result = library.explain(GOLD)
    assert result.summary_origin == "facts"
    assert "language model was not used" in result.warnings[-1]
