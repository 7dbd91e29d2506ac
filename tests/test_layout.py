import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "materials": set(),
    "model": {"materials"},
    "index": {"model", "materials"},
    "analysis": {"index", "model", "materials"},
    "api": {"analysis", "index", "model", "materials"},
    "training": {"analysis", "index", "model", "materials"},
    "service": {"api"},
    "cli": {"api", "service", "training"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    imported = {
        node.module.split(".")[0]
        for file in (ROOT / folder).glob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.level == 2
    }
    assert imported <= MAY_IMPORT[folder]
