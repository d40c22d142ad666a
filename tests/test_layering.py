"""Imports point one way, as docs/architecture.md says."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

ALLOWED = {
    "results": set(),
    "analysis": {"results"},
    "plotting": {"analysis", "results"},
    "paper_figures": {"analysis", "plotting", "results"},
    "report": {"analysis", "plotting", "results"},
    "kernels": {"torch"},
    "spectra": {"torch"},
    "data": {"torch"},
    "models": {"torch", "kernels"},
    "probing": {"torch", "kernels", "results"},
    "metrics": {"torch", "probing", "results", "spectra"},
    "integrations": {"torch", "probing"},
    "training": {"torch", "data", "probing", "results"},
    "self_check": {"torch", "data", "metrics", "models", "probing", "results", "training"},
}
WATCHED = {*ALLOWED, "cli", "torch", "hydra", "omegaconf"}


def imported_by(file):
    for node in ast.parse(file.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
            yield from (name.removeprefix("landscape.").partition(".")[0] for name in names)


@pytest.mark.parametrize("package", ALLOWED)
def test_a_package_imports_only_what_lies_below_it(package):
    files = list(Path(import_module(f"landscape.{package}").__path__[0]).rglob("*.py"))
    assert files
    forbidden = WATCHED - ALLOWED[package] - {package}
    assert [(f.name, name) for f in files for name in imported_by(f) if name in forbidden] == []
