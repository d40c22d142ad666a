"""The study's modules, imported as its commands import them, and then taken off the path."""

import shutil
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from landscape.analysis.importing import import_from_study

STUDY = Path(__file__).parents[3] / "studies" / "mechanisms"


def load(*names, folder=STUDY):
    import_from_study(folder)
    try:
        return SimpleNamespace(**{name: import_module(name) for name in names})
    finally:
        import_from_study(None)


def copy_to(folder):
    """For a test that chooses rates, and so writes into the study."""
    return Path(shutil.copytree(STUDY, folder, ignore=shutil.ignore_patterns("__pycache__")))
