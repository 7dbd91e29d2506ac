import os
import random
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from email.utils import formatdate

import pytest
from matclip.index.sources.downloads import KEPT_SECONDS, claimed_folder, download
from matclip.index.sources.network import ATTEMPTS, DownloadError, Network
from matclip.materials.errors import NotReadyError, StorageError
from providers import Reply, serving

DATA, NEWER = (random.Random(seed).randbytes(100_000) for seed in (0, 1))


@pytest.fixture
def site(monkeypatch):
    with serving(monkeypatch) as site:
        site.routes["/file"] = DATA
        yield site


@pytest.fixture
def fetch(site, tmp_path):
    def fetch(url=f"{site.url}/file"):
        with closing(Network()) as network:
            download(network, url, tmp_path / "file")
        return (tmp_path / "file").read_bytes()

    return fetch


def first_then(site, *changes):
    """Changes the next replies, one each."""
    pending = list(changes)
    site.meddle = lambda _, reply: replace(reply, **pending.pop(0)) if pending else reply


def ranges(site):
    return [request.headers.get("range") for request in site.requests]


def test_dropped_connections_cost_no_byte_twice(site, fetch):
    site.meddle = lambda _, reply: replace(reply, cut=10_000)
    assert fetch() == DATA
    assert ranges(site) == [None, *(f"bytes={n}0000-" for n in range(1, 10))]


def test_a_killed_download_resumes(site, fetch, tmp_path):
    killed, part = threading.Event(), tmp_path / "file.part"
    first_then(site, {"cut": 40_000, "stall": killed})
    script = (
        "import pathlib, sys; from matclip.index.sources.downloads import Network, download;"
        "download(Network(), sys.argv[1], pathlib.Path(sys.argv[2]))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, f"{site.url}/file", tmp_path / "file"]
    ) as p:
        while p.poll() is None and not (part.exists() and part.stat().st_size == 40_000):
            time.sleep(0.02)
        p.kill()
    killed.set()
    assert fetch() == DATA
    assert ranges(site) == [None, "bytes=40000-"]


@pytest.mark.parametrize("ignores_if_range", [False, True])
def test_two_versions_are_never_spliced(site, fetch, ignores_if_range):
    def meddle(request, reply):
        site.routes["/file"] = NEWER
        if len(site.requests) == 1:
            return replace(reply, cut=500)
        if ignores_if_range and "range" in request.headers:
            return Reply(NEWER[500:], 206, reply.headers | {"Content-Range": "bytes 500-99999/*"})
        return reply

    site.meddle = meddle
    assert fetch() == NEWER


def test_a_file_with_no_validator_starts_again(site, fetch):
    first_then(site, {"cut": 500, "headers": {"ETag": 'W/"weak"'}})
    assert fetch() == DATA
    assert ranges(site) == [None, None]


def test_a_date_serves_as_validator(site, fetch):
    date = formatdate(0, usegmt=True)
    first_then(site, {"headers": {"Last-Modified": date}}, {"status": 304, "body": b""})
    assert fetch() == fetch() == DATA
    assert site.requests[1].headers["if-modified-since"] == date


def test_a_kill_after_the_last_byte_does_no_harm(fetch, tmp_path):
    fetch()
    (tmp_path / "file").rename(tmp_path / "file.part")
    assert fetch() == DATA


def test_a_whole_file_is_fetched_again_only_once_it_has_changed(site, fetch):
    statuses = []
    site.meddle = lambda _, reply: statuses.append(reply.status) or reply
    assert fetch() == fetch() == DATA
    site.routes["/file"] = NEWER
    assert fetch() == NEWER
    assert statuses == [200, 304, 200]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(site, fetch, monkeypatch, status, as_date):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    value = formatdate(time.time() + 100, usegmt=True) if as_date else "100"
    first_then(site, {"status": status, "headers": {"Retry-After": value}})
    assert fetch() == DATA
    assert pauses == [pytest.approx(100, abs=10)]


@pytest.mark.parametrize(
    ("change", "message", "requests"),
    [
        ({"status": 404}, "404 Not Found", 1),
        ({"status": 202}, "sent no file", 1),
        ({"status": 500}, "500.*resume", ATTEMPTS),
        ({"status": 429, "headers": {"Retry-After": "86400"}}, "pause of 86400 s", 1),
        ({"cut": 5, "headers": {}}, "could not be read", ATTEMPTS),
    ],
)
def test_a_lasting_fault_ends_in_a_message(site, fetch, change, message, requests):
    site.meddle = lambda _, reply: replace(reply, **change)
    with pytest.raises(DownloadError, match=message):
        fetch()
    assert len(site.requests) == requests


def test_a_server_that_is_down_is_named(fetch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/file"
        with pytest.raises(DownloadError, match=f"{url} could not be read"):
            fetch(url)


def test_a_folder_has_one_user_and_goes_when_long_unused(tmp_path):
    long_ago = (time.time() - 2 * KEPT_SECONDS,) * 2
    with claimed_folder(tmp_path, "recent") as recent:
        (recent / "file").touch()
    with claimed_folder(tmp_path, "old") as old:
        (old / "file").touch()
        os.utime(old / "file", long_ago)
        with pytest.raises(NotReadyError, match="Another import"), claimed_folder(tmp_path, "old"):
            pass
        assert old.exists()
    with claimed_folder(tmp_path, "other"):
        assert (recent.exists(), old.exists()) == (True, False)
    with pytest.raises(StorageError), claimed_folder(recent / "file", "below-a-file"):
        pass
