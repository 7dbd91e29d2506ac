import re
import shlex
from pathlib import Path

import pytest
from matclip.cli.main import app
from typer.testing import CliRunner

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


@pytest.fixture(autouse=True)
def beside_the_examples(library, tmp_path, monkeypatch, no_user_settings):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MATCLIP_HOME", str(library.home))


@pytest.mark.parametrize(
    "command", re.findall(r'^matclip (search ".*|\w+ examples/.*)', TEXT, re.M)
)
def test_a_command_in_the_docs_runs(command):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert (result.exit_code, bool(result.stdout)) == (0, True)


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
