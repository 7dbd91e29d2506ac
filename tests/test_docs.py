import json
import re
import shlex
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest
from matclip.api import Library
from matclip.cli.main import app
from samples import CO, RUTILE, ZINCITE, columns, simulate
from typer.main import get_command
from typer.testing import CliRunner

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
BLOCKS = "\n".join(re.findall(r"```sh\n(.*?)```", TEXT, re.S))
COMMANDS = [
    shlex.split(line, comments=True)
    for line in BLOCKS.splitlines()
    if re.match(r"(\w+=\S+ )?(\.venv/bin/)?matclip ", line)
]
# These need a provider or hours, so they are only parsed. Other tests run them in small.
TOO_LARGE = r"amcsd-full|import cod|https:|my-|train|index"
PLACEHOLDERS = {"NAME": "conductor"}


@pytest.fixture(scope="module")
def desk(library, tmp_path_factory):
    """A user's folder, with the files that the docs speak of and a catalogue of its own."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(library.home, folder / "home")
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "scans").mkdir()
    (folder / "scans" / "a.xy").write_text(columns(*simulate([(RUTILE, 1)], emission=CO)))
    ids = library.searchable.generation["id"][::100]
    rows = "".join(f"{name},{n % 7}\n" for n, name in enumerate(ids))
    (folder / "measurements.csv").write_text(f"id,hardness\n{rows}")
    for name in ("a.xy", "b.raw"):
        shutil.copy(folder / "scans" / "a.xy", folder / name)
    (folder / "new-phase.cif").write_text(ZINCITE.to(fmt="cif"))
    shutil.copytree(library.home / "index", folder / "elsewhere" / "index")  # saves a minute
    return folder


@pytest.fixture(autouse=True)
def at_the_desk(desk, monkeypatch, no_user_settings):
    monkeypatch.chdir(desk)
    monkeypatch.setenv("MATCLIP_HOME", str(desk / "home"))


def test_the_commands_run_in_the_order_of_the_docs():
    assert len(COMMANDS) > 20
    for words in COMMANDS:
        settings = dict([words[0].split("=")]) if "=" in words[0] else {}
        arguments = list(takewhile(">".__ne__, words[len(settings) + 1 :]))
        arguments = [PLACEHOLDERS.get(word, word) for word in arguments]
        if re.search(TOO_LARGE, " ".join(words)):
            get_command(app).commands[arguments[0]].make_context("matclip", arguments[1:])
        else:
            result = CliRunner().invoke(app, arguments, env=settings, catch_exceptions=False)
            assert (result.exit_code, bool(result.stdout)) == (0, True), words


def test_the_curl_commands_run(serving):
    commands, added = re.findall(r"^curl (.*)", BLOCKS, re.M), "ID"
    assert len(commands) > 5
    with serving(Library(), api_key="key") as client:
        for command in commands:
            command = re.sub(
                r"(localhost|127.0.0.1):8000", client.base_url.netloc.decode(), command
            )
            command = command.replace("$MATCLIP_API_KEY", "key").replace("/ID", f"/{added}")
            options = ["--silent", "--fail-with-body", "--noproxy", "*", *shlex.split(command)]
            reply = subprocess.run(["curl", *options], capture_output=True, check=True).stdout
            added = json.loads(reply or "{}").get("id", added)


def test_the_python_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", TEXT, re.S)[1], {})
    assert "Al2O3" in capsys.readouterr().out


def test_every_link_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
