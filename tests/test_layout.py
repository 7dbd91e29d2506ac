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


def folders_named(node, depth):
    if isinstance(node, ast.Import):
        modules = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
        package = ".".join(filter(None, ["matclip" if node.level else "", node.module]))
        modules = [f"{package}.{alias.name}" for alias in node.names]
    else:
        return []
    return [module.split(".")[1] for module in modules if module.startswith("matclip.")]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    imported = {
        target
        for file in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        for target in folders_named(node, depth=len(file.relative_to(ROOT).parts))
    }
    assert imported <= MAY_IMPORT[folder]
