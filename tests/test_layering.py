"""Imports point one way, as docs/architecture.md says. Those inside functions count too."""

import ast
import os
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED = {
    "results": set(),
    "monitoring": {"results"},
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


def rows_of(heading):
    """The files and folders that each row names, in the first table under a heading."""
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.partition(f"## {heading}\n")[2].partition("\n| --- ")[2].partition("\n\n")[0]
    return [re.findall(r"`(.+?)`", row.split("|")[1]) for row in table.splitlines()[1:]]


def module_of(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_each_row_of_the_engine_imports_only_those_below_it():
    rows = enumerate(rows_of("The engine"))
    depth = {re.sub(r"\.py|/", "", name): index for index, row in rows for name in row}
    for file in sources("landscape/probing"):
        if (module := module_of(file)) != "landscape.probing":
            inner = (n for n in imported_by(file) if n.startswith("landscape.probing."))
            assert all(depth[n.split(".")[2]] >= depth[module.split(".")[2]] for n in inner), file


def test_there_is_no_circle():
    files = {module_of(file): file for file in sources("landscape")}
    del files["landscape"]  # which imports its names on first use
    graph = {
        module: {n if n in files else n.rpartition(".")[0] for n in imported_by(file)}
        for module, file in files.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) > len(files)


def private_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self":
            yield node.attr
        elif isinstance(node, ast.ImportFrom):
            yield from (*node.module.split("."), *(alias.name for alias in node.names))
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            yield str(node.slice.value)


def test_the_architecture_page_lists_the_files_that_use_private_names():
    trees = {f: ast.parse(f.read_text(encoding="utf-8")) for f in sources("landscape")}
    ours = {"_replace", "_asdict", "_make", "_exit", "_fields", "_target_"}
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef):
            ours.add(node.name)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            ours.add(node.attr)
    using = {
        str(file.relative_to(ROOT / "landscape"))
        for file, tree in trees.items()
        if any(re.match(r"_[a-zA-Z]", name) for name in set(private_names(tree)) - ours)
    }
    assert using == {name for row in rows_of("Private APIs and patches") for name in row}
