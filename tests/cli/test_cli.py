import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from matclip.cli.main import app
from samples import CORUNDUM, RUTILE, columns, simulate
from typer.testing import CliRunner

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(library, monkeypatch):
    monkeypatch.setenv("MATCLIP_HOME", str(library.home))
    return lambda *arguments: CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False
    )


def test_identify_takes_a_folder_and_goes_on_past_a_bad_file(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("=scans").mkdir()
    Path("=scans/a.xy").write_text(columns(*simulate([(CORUNDUM, 1)])))
    Path("=scans/b $x^.csv").write_text(columns(*simulate([(RUTILE, 1)])))
    Path("=scans/c.txt").write_text("notes")
    result = run("identify", "=scans", "--wavelength", "Cu", "--format", "csv", "--plots", "plots")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["formula"] for row in rows] == ["Al2O3", "TiO2", ""]
    assert rows[0]["file"].startswith("'=")
    assert (rows[2]["verdict"], result.exit_code) == ("unreadable", 1)
    assert "no two columns" in result.stderr
    assert [p.read_bytes()[1:4] for p in Path("plots").iterdir()] == [b"PNG"] * 2


def test_the_example_mixture_is_what_it_says(run):
    (reply,) = json.loads(
        run("identify", EXAMPLES / "simulated-mixture.xy", "--format", "json").stdout
    )
    found = {phase["formula"]: phase["weight_fraction"] for phase in reply["phases"]}
    assert found == pytest.approx({"Al2O3": 0.5, "TiO2": 0.3, "CaF2": 0.2}, abs=0.03)


def test_search_by_text_and_by_file(run):
    by_text = run("search", "lead-free", "halide", "perovskites", "--source", "mp")
    assert "CsSnBr3" in by_text.stdout
    assert "lacks Pb" in by_text.stderr
    by_file = json.loads(run("search", EXAMPLES / "rutile.cif", "--format", "json").stdout)
    assert by_file["matches"][0]["identical"]


def test_classify(run):
    assert (
        run("classify", EXAMPLES / "rutile.cif", "sulfide", "oxide")
        .stdout.splitlines()[1]
        .startswith("oxide")
    )


def test_import_and_index(dft_table):
    assert "12 added" in CliRunner().invoke(app, ["import", str(dft_table)]).stdout
    assert "Indexed 12" in CliRunner().invoke(app, ["index"]).stdout


def test_an_error_is_one_line():
    done = subprocess.run(
        [sys.executable, "-m", "matclip.cli", "import", "nothing"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("Error: nothing is neither")


def test_help_loads_no_heavy_library():
    code = "import sys, matclip.cli.main; sys.exit(bool({'numpy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
