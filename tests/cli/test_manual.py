"""The manual's offline examples run as they are printed."""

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
BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("page", ["own-loop.md", "metrics.md", "configuration.md"])
def test_the_examples_run(page):
    blocks = BLOCK.findall((DOCS / page).read_text(encoding="utf-8"))
    defined = {}  # a block may go on from the one before
    for name, language, text in blocks:
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        elif language == "python":
            exec(text, defined)
        else:
            assert main(shlex.split(text)[1:]) == 0
    assert list(Path().rglob("run.h5"))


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
