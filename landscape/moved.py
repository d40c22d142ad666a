"""Modules whose file is not where their name says: released paths, and a checkout's two folders.

A released path gives the very module that took its place. Nothing of ours imports one.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


def _each(old: str, new: str, names: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in names.split()}


# The released path and today's, both without `landscape.`
MODULES = {
    **_each("cli", "experiment", "build checks compose identity launch overrides resolvers"),
    **_each("cli", "experiment", "supervise targets worker"),
    "cli.plan": "experiment.planning",
    "cli.survey": "experiment.surface_job",
    **_each("data", "data.image_files", "cache decoded download files formats labels options"),
    **_each("data", "data.image_files", "pixels published reading"),
    **_each("data.formats", "data.image_files.formats", "cifar class_folders idx npz pickles"),
    **_each("data.formats", "data.image_files.formats", "pictures source"),
    "analysis.studies": "analysis.comparisons",
    "analysis.paper": "paper_figures.claims.setups",
    "analysis.folklore": "paper_figures.claims.textbook_statistics",
    "analysis.claims": "paper_figures.claims",
    **_each("analysis.claims", "paper_figures.claims", "architectures controls santurkar"),
    "analysis.claims.textbooks": "paper_figures.claims.textbooks",
    "probing.normalised": "metrics.normalised",
    "paper_figures.style": "plotting",
    **_each("paper_figures.style", "plotting", "any_metric axes distributions grids looks marks"),
    **_each("paper_figures.style", "plotting", "panels script sheet"),
}
# By released path, the names that have changed as well.
NAMES = {
    "cli.identity": {"LATER_KEYS": "LEGACY_DEFAULTS"},
    "cli.plan": {"Job": "PlannedRun"},
    "cli.survey": {"Survey": "SurfaceJob"},
    "cli.targets": {"blaming": "config_errors"},
    "cli.worker": {"Task": "WorkerTask"},
    "data.files": {"blaming": "read_errors"},
    "data.formats.source": {"Source": "ImageSource"},
}
# A wheel has these inside the package, and a checkout beside it.
_BESIDE = ("landscape.conf", "landscape.paper_figures")
_PACKAGE = Path(__file__).parent


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in _BESIDE:
            return PathFinder.find_spec(name, [str(_PACKAGE), str(_PACKAGE.parent)])
        package, _, rest = name.partition(".")
        return ModuleSpec(name, self) if package == "landscape" and rest in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("landscape.")
        successor = import_module(f"landscape.{MODULES[old]}")
        for old_name, name in NAMES.get(old, {}).items():
            setattr(successor, old_name, getattr(successor, name))
        sys.modules[module.__name__] = successor


def install() -> None:
    # First, or a moved package's modules would be loaded a second time under their old names.
    sys.meta_path.insert(0, _Forwarder())
