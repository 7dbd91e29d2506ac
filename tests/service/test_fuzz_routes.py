"""Scans and cells that can be read but are absurd, sent all the way. See also FUZZ_FACTOR."""

import json
import os

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

fuzz = settings(
    max_examples=60 * int(os.environ.get("FUZZ_FACTOR", 1)), suppress_health_check=list(HealthCheck)
)
randoms = st.randoms(use_true_random=True)


@fuzz
@given(randoms)
def test_absurd_scans(server, random):
    pick, count = random.choice, random.choice([1, 2, 20, 21, 100, 2000])
    noise = np.random.default_rng(random.getrandbits(32)).random(count)
    start, span = (
        pick([-170, 0, 1e-9, 0.01, 1, 5, 20, 179]),
        pick([1e-9, 0.01, 1, 10, 80, 175, 1e9]),
    )
    positions = start + span * pick([np.linspace(0, 1, count), noise, noise**20])
    shape = pick([noise, noise * 0, noise * 0 + 1, -noise, noise**200, noise == noise.max()])
    body = {
        pick(["two_theta", "two_theta", "q", "d"]): positions.tolist(),
        "intensity": (shape * pick([1e-320, 1e-30, 1, 1e4, 1e29])).tolist(),
        "peaks": random.random() < 0.3,
        "wavelength": pick([0.05, 0.7, "Cu", 3]),
    }
    route = pick(["search/xrd", "search/xrd?curves=true&pin=mp-2", "embed/xrd"])
    reply = server.client.post(f"/v1/{route}", json=body)
    assert reply.status_code in (200, 422)
    assert None not in reply.json().get("embedding", [reply.json().get("confidence", 0)])


@fuzz
@given(randoms)
def test_absurd_cells(server, random):
    pick = random.choice
    lengths = np.diag([pick([0.06, 1, 3, 4, 4, 40, 490]) for _ in range(3)])
    shear = np.eye(3) + np.triu([[pick([0, 0, 0.5, 7]) for _ in range(3)] for _ in range(3)], 1)
    sites = [
        {
            "species": [
                {
                    "element": pick(["H", "He", "O", "O", "Al", "Ga", "V", "Cf"]),
                    "occu": pick([1] * 6 + [0.5, 1e-4, 2e-8]),
                }
            ],
            "abc": [pick([0, 0.5, 1e-5, -999, random.random()]) for _ in range(3)],
        }
        for _ in range(pick([1, 2, 2, 5, 20]))
    ]
    document = json.dumps({"lattice": {"matrix": (shear @ lengths).tolist()}, "sites": sites})
    routes = ["search/structure", "embed/structure", "explain"]
    route = pick([*routes, "predict", "predict/conductor", "predict/transition"])
    reply = server.client.post(f"/v1/{route}", files={"file": ("a.json", document)})
    assert reply.status_code in (200, 413, 422)
    assert None not in reply.json().get("embedding", [])
