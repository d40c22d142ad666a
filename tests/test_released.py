"""Programs that were written against the release keep their imports."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from landscape import moved

LINES = Path(__file__).with_name("released_names.txt").read_text("utf-8").splitlines()[1:]
RELEASED = {module: names for module, *names in map(str.split, LINES)}


def test_every_released_module_offers_its_names():
    assert len(RELEASED) > 200
    missing = [
        f"{module}.{name}"
        for module, names in RELEASED.items()
        for name in ["__name__", *names]
        if not hasattr(import_module(module), name)
    ]
    assert missing == []


def test_a_released_path_is_the_very_module_that_took_its_place():
    for old, new in moved.MODULES.items():
        assert import_module(f"landscape.{old}") is import_module(f"landscape.{new}")


def test_the_released_paths_work_as_a_programs_first_imports(tmp_path):
    program = """
from landscape.paper_figures.style.looks import looks_of
from landscape.paper_figures.style import Script, Sheet
from landscape.analysis import Study, folklore
from landscape.analysis.paper import VGG
from landscape.cli import identity
import landscape.analysis.claims.santurkar
import landscape.plotting
assert Sheet is landscape.plotting.Sheet and VGG.studies([]) == []
assert identity.LATER_KEYS["train.tf32"] is False and landscape.analysis.claims.santurkar.CLAIMS
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
