import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from matclip.api import Library
from matclip.index.importer import CHUNK
from samples import dft_rows, write_table

BIN = Path(sys.executable).parent


@pytest.fixture
def cluster():
    """The environment that names a Ray cluster on loopback, and the cluster's folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:  # short, since it holds Unix sockets
        # Without this file, Ray's head asks the cloud providers' metadata services where it runs.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        environment = os.environ | {
            "HOME": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or Ray reports that it has been told not to report
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, on Linux too
            "MATCLIP_RAY_ADDRESS": f"127.0.0.1:{port}",
        }
        options = f"--port {port} --num-cpus 2 --object-store-memory {2**27} --temp-dir {folder}"
        command = [BIN / "ray", "start", "--head", "--block", *options.split()]
        with subprocess.Popen([*command, "--include-dashboard=false"], env=environment) as head:
            while not Path(folder, "ray_current_cluster").exists():
                assert head.poll() is None
                time.sleep(0.2)
            yield environment, Path(folder)
            head.terminate()


def test_a_setting_alone_moves_an_import_to_a_ray_cluster(cluster, tmp_path):
    environment, folder = cluster
    rows = [dft_rows()[n % 12] | {"id": f"mp-{n}"} for n in range(2 * CHUNK + 10)]
    table = write_table(tmp_path / "many.parquet", rows)
    environment["MATCLIP_HOME"] = str(tmp_path / "home")
    subprocess.run([BIN / "matclip", "import", table], env=environment, check=True, timeout=600)
    logs = (folder / "session_latest" / "logs").glob("worker-*")
    assert any("PoolActor" in log.read_text() for log in logs)
    library = Library(tmp_path / "home")
    assert library.source_counts() == {"mp": len(rows)}
    assert library.material("mp-408").structure_types == ["rutile"]
