import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from matclip.api import Library
from prometheus_client.parser import text_string_to_metric_families
from samples import CORUNDUM, RUTILE, columns, simulate

X, Y = simulate([(RUTILE, 1)])
SCAN = {"two_theta": X.tolist(), "intensity": Y.tolist()}
SCAN_FILE = ("file", ("rutile.xy", columns(X, Y)))
CIF = ("file", ("corundum.cif", CORUNDUM.to(fmt="cif")))
TEXT = "/v1/search/text?q=nitrides"


class GatedLibrary(Library):
    """Its fits stand still until the gate opens."""

    def __init__(self, home):
        super().__init__(home)
        self.gate, self.begun = threading.Event(), []

    def warm_up(self):
        pass

    def identify(self, pattern, **options):
        self.begun.append(options["top_k"])
        assert self.gate.wait(120)
        return super().identify(pattern, **options)


@pytest.fixture
def gated(small_home):
    return GatedLibrary(small_home)


def others_in_flight(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return next(f for f in families if f.name == "matclip_requests_in_flight").samples[0].value - 1


def test_a_full_lane_refuses_before_the_body_and_holds_up_no_other(
    serving, gated, half_sent, wait_until
):
    with serving(gated, concurrent_fits=2, max_queued=50) as client, ThreadPoolExecutor(50) as pool:
        quick = {"mode": "embedding"}
        fits = [
            pool.submit(client.post, "/v1/search/xrd", json=SCAN, params=quick) for _ in range(50)
        ]
        wait_until(lambda: others_in_flight(client) == 50 and len(gated.begun) == 2)
        refusal = half_sent(client, "/v1/search/xrd", 1000).getresponse()
        assert (refusal.status, refusal.getheader("Retry-After")) == (429, "5")
        assert client.get("/health").is_success
        assert client.get(TEXT).json()["matches"]
        assert client.post("/v1/search/structure", files=[CIF]).json()["matches"]
        gated.gate.set()
        assert {fit.result().status_code for fit in fits} == {200}
        assert client.post("/v1/search/xrd", json=SCAN).is_success


def test_waiting_bodies_are_bounded_and_a_stalled_one_gives_up_its_room(
    serving, small_home, half_sent, wait_until
):
    with serving(Library(small_home), max_queued_mib=1) as client:
        stalled = half_sent(client, "/v1/search/xrd", 2**20)
        wait_until(lambda: others_in_flight(client) == 1)
        assert client.post("/v1/search/xrd", json=SCAN).status_code == 429
        assert client.post("/v1/search/xrd", content=iter([b"{}"])).status_code == 429
        stalled.close()
        wait_until(lambda: others_in_flight(client) == 0)
        assert client.post("/v1/search/xrd", json=SCAN).is_success
    with serving(Library(small_home), stall_seconds=0.1) as client:
        assert half_sent(client, "/v1/search/xrd", 1000).getresponse().status == 408


def test_a_batch_uses_every_slot_but_lets_a_lone_fit_pass(serving, gated, wait_until):
    with serving(gated, concurrent_fits=2) as client, ThreadPoolExecutor() as pool:
        batch = "/v1/search/xrd/batch?top_k=1"
        replies = [pool.submit(client.post, batch, files=[SCAN_FILE] * 6) for _ in range(2)]
        wait_until(lambda: len(gated.begun) == 2 and others_in_flight(client) == 2)
        replies.append(pool.submit(client.post, "/v1/search/xrd?top_k=2", json=SCAN))
        wait_until(lambda: others_in_flight(client) == 3)
        gated.gate.set()
        assert all(reply.result().is_success for reply in replies)
        assert gated.begun.index(2) < 6 < len(gated.begun)


def test_work_is_dropped_when_its_client_has_left(serving, gated, half_sent, wait_until):
    with serving(gated, concurrent_fits=1) as client, ThreadPoolExecutor() as pool:
        running = pool.submit(client.post, "/v1/search/xrd", json=SCAN)
        wait_until(lambda: gated.begun)
        body = json.dumps({"two_theta": [27.4], "intensity": [1], "peaks": True}).encode()
        leaving = half_sent(client, "/v1/search/xrd", len(body))
        leaving.send(body)
        wait_until(lambda: others_in_flight(client) == 2)
        leaving.close()
        assert client.get("/health").is_success
        gated.gate.set()
        assert running.result().is_success
        wait_until(lambda: others_in_flight(client) == 0)
        assert len(gated.begun) == 1


@pytest.mark.parametrize(
    ("batch", "lone", "good"),
    [("xrd/batch", "xrd/file", SCAN_FILE), ("structure/batch", "structure", CIF)],
    ids=["scans", "structures"],
)
def test_each_item_of_a_batch_gets_what_it_would_alone(server, batch, lone, good):
    files = [good, ("file", ("notes.txt", "no numbers")), ("file", ("big", b"x" * 2**26)), good]
    items = server.client.post(f"/v1/search/{batch}?top_k=2", files=files).json()["items"]
    assert [item["status"] for item in items] == [200, 422, 413, 200]
    assert [item["file"] for item in items] == [file[1][0] for file in files]
    alone = [server.client.post(f"/v1/search/{lone}?top_k=2", files=[f]).json() for f in files[:2]]
    assert [items[0]["result"], items[1]["detail"]] == [alone[0], alone[1]["detail"]]


def test_32_clients_get_what_a_lone_one_does(server):
    client = server.client
    questions = [
        lambda: client.get(TEXT),
        lambda: client.post("/v1/search/xrd", json=SCAN),
        lambda: client.post("/v1/search/structure", files=[CIF]),
        lambda: client.post("/v1/predict", files=[CIF]),
        lambda: client.post("/v1/embed/xrd/file", files=[SCAN_FILE]),
        lambda: client.post("/v1/search/structure/batch", files=[CIF] * 2),
        lambda: client.get("/v1/materials/mp-2"),
        lambda: client.get("/health"),
    ]

    def answer(ask):
        return ask().raise_for_status().json()

    alone = list(map(answer, questions))
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(answer, questions * 8)) == alone * 8
