"""Imports point one way, as docs/architecture.md says. Those inside functions count too."""

import ast
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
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
ALLOWED.setdefault("integrations", {"torch", "probing"})
ALLOWED["experiment"] = {*ALLOWED, "torch", "hydra", "omegaconf"} - {
    "integrations",
    "paper_figures",
}
# The command line prints a config, and `landscape check` names the device.
ALLOWED["cli"] = {*ALLOWED, "torch", "omegaconf"} - {"paper_figures"}
WATCHED = {*ALLOWED, "torch", "hydra", "omegaconf", "unittest"}
STUDIES = ("paper_figures", "studies", "landscape/study_template")


def sources(*folders):
    return [file for folder in folders for file in (ROOT / folder).rglob("*.py")]


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import, which these rules cannot see"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def top(name):
    return name.removeprefix("landscape.").partition(".")[0]


@pytest.mark.parametrize(
    "package",
    sorted(
        ALLOWED.keys() - {"integrations"}
        | {p.parent.name for p in ROOT.glob("landscape/*/__init__.py")}
    ),
)
def test_a_package_imports_only_what_lies_below_it(package):
    files = sources(f"landscape/{package}", package)
    assert files
    forbidden = WATCHED - ALLOWED[package] - {package}
    assert [
        (f.name, name) for f in files for name in imported_by(f) if top(name) in forbidden
    ] == []


def test_a_study_imports_nothing_private():
    names = [(file.name, name) for file in sources(*STUDIES) for name in imported_by(file)]
    assert [pair for pair in names if "._" in pair[1] or top(pair[1]) == "cli"] == []


def test_there_is_no_symbolic_link():
    """pip loses them when it unpacks a zip archive."""
    folders = [path for path in ROOT.iterdir() if path.name in ("landscape", "conf", *STUDIES)]
    found = [
        Path(at, n) for top in folders for at, dirs, files in os.walk(top) for n in dirs + files
    ]
    assert [path for path in found if path.is_symlink()] == []
