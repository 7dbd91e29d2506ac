import json
import logging
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from matclip.api import Library
from matclip.service.logs import configure_logs
from prometheus_client.parser import text_string_to_metric_families
from samples import RUTILE, ZINCITE, simulate

ROOT = Path(__file__).parents[2]
SECRET = "unobtainium"


def requests_counted(client, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == "matclip_requests_total" and labels.items() <= sample.labels.items()
    )


def test_logs_and_metrics_hold_templates_and_nothing_of_the_user(server, wait_until):
    client, labels = server.client, {"route": "/v1/materials/{id}", "status": "404"}
    before = requests_counted(client, **labels)
    client.get("/v1/search/text", params={"q": f"{SECRET} oxides"})
    client.get(f"/{SECRET}")
    client.get(f"/page/{SECRET}")
    client.request(SECRET, "/health")
    client.post("/v1/search/structure", files={"file": (f"{SECRET}.cif", f"data_{SECRET} x")})
    client.post(
        "/v1/predict", content=SECRET, headers={"Content-Type": "multipart/form-data; boundary=b"}
    )
    client.get(f"/v1/materials/{SECRET}")
    wait_until(lambda: requests_counted(client, **labels) == before + 1)
    last = server.events()[-1]
    assert (last["event"], last["route"], last["status"]) == ("request", labels["route"], 404)
    seen = (server.log.read_text(encoding="utf-8") + client.get("/metrics").text).lower()
    assert SECRET not in seen
    assert client.headers["X-API-Key"] not in seen


def test_a_failure_is_logged_by_its_place_alone(serving, small_home, capsys, monkeypatch):
    class Failing(Library):
        def embed_structure(self, structure):
            logging.getLogger("some.library").warning("odd value %s", structure.data)
            raise KeyError(structure.data)

        def warm_up(self):
            pass

        def search_structure(self, structure, **_):
            return self.embed_structure(structure)

    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logs()
    logging.captureWarnings(False)
    with serving(Failing(small_home)) as client:
        files = {"file": ("a.cif", SECRET)}
        assert client.post("/v1/embed/structure", files=files).status_code == 500
        batch = client.post("/v1/search/structure/batch", files=files)
        assert (batch.status_code, batch.json()["items"][0]["status"]) == (200, 500)
    written = capsys.readouterr().err
    failures = [e for e in map(json.loads, written.splitlines()) if e["event"] == "failure"]
    assert [failure["exception"] for failure in failures] == ["KeyError"] * 2
    assert failures[0]["frames"][-1].endswith(" embed_structure")
    assert SECRET not in written


def test_the_server_listens_on_loopback_and_passes_the_containers_check(server):
    listening = [c.laddr for c in server.process.net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in listening] == ["127.0.0.1"]
    check = [sys.executable, ROOT / "docker/healthcheck.py", str(listening[0].port)]
    assert subprocess.run(check).returncode == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_replicas_need_only_the_index_add_up_their_metrics_and_stop_cleanly(
    launch, small_home, tmp_path, half_sent, wait_until, workers
):
    index = shutil.copytree(small_home / "index", tmp_path / "replica/index")
    files = sorted(index.parent.rglob("*"))
    with launch(index.parent, "--workers", str(workers)) as replica:
        client, sent = replica.client, 0

        def every_worker_has_answered():
            nonlocal sent
            reply = client.get("/v1/search/text?q=nitrides", headers={"Connection": "close"})
            sent += reply.is_success
            return len({e["pid"] for e in replica.events() if e["event"] == "request"}) == workers

        wait_until(every_worker_has_answered)
        wait_until(lambda: requests_counted(client, route="/v1/search/text") == sent)
        if sys.platform == "linux":
            for pid in {e["pid"] for e in replica.events() if e["event"] == "request"}:
                maps = Path(f"/proc/{pid}/maps").read_text(encoding="utf-8").splitlines()
                mapped = [line.split() for line in maps if str(index) in line]
                assert any(fields[-1].endswith("xrd.faiss") for fields in mapped)
                assert not any("w" in fields[1] for fields in mapped)

        angles, counts = simulate([(RUTILE, 1)])
        body = json.dumps({"two_theta": angles.tolist(), "intensity": counts.tolist()}).encode()
        in_flight = half_sent(client, "/v1/search/xrd", len(body))
        wait_until(lambda: "matclip_requests_in_flight 2.0" in client.get("/metrics").text)
        replica.process.send_signal(signal.SIGTERM)
        wait_until(lambda: [e["event"] for e in replica.events()].count("Shutting down") == workers)
        in_flight.send(body)
        assert json.load(in_flight.getresponse())["phases"][0]["id"] == "mp-1"
        assert replica.process.wait(120) == 0
    assert sorted(index.parent.rglob("*")) == files


def test_a_running_service_follows_another_writer_without_failing_a_request(serving, small_library):
    seen, done = [], threading.Event()

    def read(client):
        while not done.is_set():
            reply = client.get("/v1/search/text", params={"q": "oxides", "top_k": 50})
            seen.append((reply.status_code, reply.is_success and len(reply.json()["matches"])))

    with serving(Library(small_library.home)) as client, ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read, client) for _ in range(2)]
        try:
            for _ in range(3):
                (added,) = small_library.add_cif(ZINCITE.to(fmt="cif").encode()).ids
                assert client.get(f"/v1/materials/{added}").status_code == 200
                small_library.reindex()
                small_library.remove(added)
                assert client.get(f"/v1/materials/{added}").status_code == 404
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert set(seen) == {(200, 4), (200, 5)}
