"""Every later release must open the files in version1/. Never write them again."""

import math
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from landscape.errors import InputError
from landscape.results import RunWriter, open_run
from landscape.training import checkpoint
from landscape.training.learner import Learner

FILES = Path(__file__).with_name("version1")
LOSSES = [2.5, 0.125, math.inf, math.nan]


def learner():
    model = nn.Sequential(nn.Linear(2, 1, bias=False), nn.BatchNorm1d(1, affine=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.25, momentum=0.5)
    return Learner(model, optimizer, lambda step: 1, dataset=None, batches=None)


@pytest.mark.parametrize("status", ["finished", "interrupted"])
def test_results(status):
    run = open_run(FILES / status)
    assert (run.status, run.config) == (status, {"seed": 3})
    assert run.provenance["resumes"][0]["step"] == 2
    np.testing.assert_array_equal(run["train"]["loss"], np.float32(LOSSES), strict=True)
    assert {name: values.tolist() for name, values in run["shift"].items()} == {
        "step": [0, 2],
        "cosine": [[[0, 0.5], [-1, 1]], [[2, 0.5], [-1, 1]]],
        "converged": [True, False],
        "layer": ["conv1", "head"],
        "multiple": [0.5, 2],
    }
    assert run["shift"].attrs == {"mode": "train"}


def test_segments_can_be_continued(tmp_path):
    shutil.copytree(FILES / "interrupted", tmp_path, dirs_exist_ok=True)
    writer = RunWriter(tmp_path / "run.h5", {}, {}, resume_at=2)
    writer.add("train", 2, {"loss": 1.0})
    writer.finish("finished")
    assert open_run(tmp_path)["train"]["loss"].tolist() == [2.5, 0.125, 1]


def test_checkpoint():
    restored = learner()
    assert checkpoint.load(FILES / "checkpoint.pt", restored) == 4
    linear, norm = restored.model
    assert (linear.weight.tolist(), norm.running_mean.tolist()) == ([[0.5, 3]], [0.25])
    assert restored.optimizer.state[linear.weight]["momentum_buffer"].tolist() == [[2, -4]]
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(1))
    assert np.random.rand() == np.random.RandomState(2).rand()
    assert random.random() == random.Random(3).random()


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


@pytest.mark.parametrize("fault", ["code", "cut", "bit", "newer"])
def test_a_bad_checkpoint_is_refused_by_name(tmp_path, monkeypatch, fault):
    monkeypatch.chdir(tmp_path)
    path, whole = Path("bad.pt"), (FILES / "checkpoint.pt").read_bytes()
    if fault in ("code", "newer"):
        torch.save({"format_version": LeavesAMark() if fault == "code" else 2}, path)
    else:
        weights, changed = (np.float32([0.5, last]).tobytes() for last in (3, 2))
        path.write_bytes(whole[:-99] if fault == "cut" else whole.replace(weights, changed))
    with pytest.raises(
        InputError, match=r"bad\.pt " + ("has format" if fault == "newer" else "is")
    ):
        checkpoint.read(path)
    assert not Path("mark").exists()
