from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from landscape.metrics import BatchDependence
from landscape.models import Noise, batch_norm, layer_norm
from landscape.probing import Measure, MetricError
from tests.models.lines import fill_in, padded_lines, tiny_transformer
from tests.probing.loops import Loop, assert_identical, examples, made


def measure(loop, tmp_path, **options):
    metrics = {"mates": Measure(BatchDependence(), **options)}
    return loop.track(metrics, tmp_path / "run.h5")["mates"]


@pytest.mark.parametrize("microbatches", [1, 2])
def test_bn_alone_against_its_closed_form(microbatches, tmp_path):
    def standardised(x):
        return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)

    batches = made(lambda: [examples(8, 3) for _ in range(microbatches)])
    table = measure(Loop(nn.BatchNorm1d(3).double(), [batches]), tmp_path)
    y = np.vstack([standardised(x.numpy()) for x, _ in batches])
    moved = np.vstack([standardised(half.numpy()) for x, _ in batches for half in x.split(4)])
    assert table["change"][0] == pytest.approx(np.linalg.norm(moved - y) / np.linalg.norm(y))
    each = np.linalg.norm(moved - y, axis=1) / np.linalg.norm(y, axis=1)
    assert table["largest"][0] == pytest.approx(each.max())


@pytest.mark.parametrize(
    ("norm", "mode", "depends"),
    [(batch_norm, None, True), (batch_norm, "eval", False), (layer_norm, None, False)],
)
def test_noise_and_lengths_are_not_taken_for_dependence(norm, mode, depends, tmp_path):
    def make():
        model = tiny_transformer(norm=norm, noise=Noise)
        return Loop(model, [[padded_lines((5, 2, 3, 1, 4))]] * 2, fill_in)

    tracked = made(make)
    change = measure(tracked, tmp_path, mode=mode)["change"]
    assert (change > 0.01).all() if depends else (change < 1e-12).all()
    assert_identical(tracked.states, made(make).train())


def test_a_dict_batch_and_dropout(tmp_path):
    model = made(lambda: nn.Sequential(nn.Linear(4, 30), nn.Dropout()))
    batch = {"x": torch.randn(6, 4), "weight": torch.tensor(2.0), "name": "six"}
    loop = Loop(model, [[batch]], lambda model, batch: batch["weight"] * model(batch["x"]).sum())
    assert measure(loop, tmp_path)["largest"][0] < 1e-6


def test_a_lone_example_has_no_batch_mates(tmp_path):
    loop = made(lambda: Loop(nn.Linear(4, 3).double(), [[examples(1, 4)]]))
    assert np.isnan(measure(loop, tmp_path)["change"]).all()


def test_examples_on_another_axis_are_refused(tmp_path):
    def time_first(model, batch):
        return nn.functional.cross_entropy(model(batch[0]).mean(0), batch[1])

    batch = (made(partial(torch.randn, 5, 2, 4)), torch.tensor([0, 1]))
    with pytest.raises(MetricError, match="first axis"):
        measure(Loop(nn.Linear(4, 3), [[batch]], time_first), tmp_path)
