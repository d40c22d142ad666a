"""The manual's command for a user's own images works. tests/manual runs its other examples."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from landscape.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_command_for_own_images_runs():
    (line,) = re.findall(
        r"landscape (run data.path=birds.*)", (DOCS / "data.md").read_text("utf-8")
    )
    for index in range(4):
        Path(f"birds/{index % 2}").mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(index).integers(256, size=(8 + index, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(f"birds/{index % 2}/{index}.png")
    shutil.make_archive("birds", "zip", "birds")
    brief = ["train.steps=1", "train.batch_size=4", "metrics=[]"]
    assert main([*shlex.split(line, comments=True), *brief]) == 0
