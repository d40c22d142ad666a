"""What a framework needs of a tracker: late microbatches, shared objects, and a feed of rows."""

import random

import numpy as np
import pytest
import torch
from torch import nn

from landscape import labelled, open_run
from landscape.errors import InputError
from tests.probing.cases import Case
from tests.probing.loops import assert_identical, classify, five_metrics, made, small_loop

pytestmark = pytest.mark.filterwarnings("error::landscape.MismatchWarning")


def track_one_by_one(loop, metrics, path, between=lambda: None, **options):
    losses = []
    with loop.tracker(metrics, path, **options) as tracker:
        for microbatches in loop.steps:
            with tracker.open_step() as step:
                loop.optimizer.zero_grad()
                losses.append(0)
                for batch in microbatches:
                    between()
                    step.add(batch, 1 / 2)
                    (loss := classify(loop.model, batch) / 2).backward()
                    losses[-1] += loss.item()
                loop.optimizer.step()
    return open_run(path), losses


def test_microbatches_given_one_by_one_are_measured_as_if_given_at_once(tmp_path):
    def make():
        return small_loop(steps=4, microbatches=2)

    expected = (whole := made(make)).track(five_metrics(), tmp_path / "whole.h5", every=2)
    run, _ = track_one_by_one(loop := made(make), five_metrics(), tmp_path / "run.h5", every=2)
    assert_identical(loop.state(), whole.states[-1])
    for group in expected:
        np.testing.assert_equal(dict(run[group]), dict(expected[group]))


def test_each_microbatch_has_its_own_dropout_although_the_loop_draws_between_them(tmp_path):
    loop, metrics = small_loop(microbatches=2), {"loss": lambda probe: probe.loss}
    run, losses = track_one_by_one(loop, metrics, tmp_path / "run.h5", lambda: torch.rand(3))
    np.testing.assert_allclose(run["loss"]["value"], losses, rtol=1e-12)


def test_a_step_without_a_batch_counts_but_has_no_row(tmp_path):
    loop = small_loop(microbatches=2)
    loop.steps[1] = []
    run, _ = track_one_by_one(loop, five_metrics(), tmp_path / "run.h5")
    assert list(run["beta"]["step"]) == list(run["activations"]["step"]) == [0, 2]


@pytest.mark.parametrize("weight", [-1, float("nan")])
def test_a_weight_that_is_no_share_is_refused(weight, tmp_path):
    case = Case(tmp_path)
    refusal = pytest.raises(InputError, match="share of the loss")
    with refusal, case.tracker() as tracker, tracker.open_step() as step:
        step.add(case.batch, weight)


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_shared_object_is_not_copied(is_shared, tmp_path):
    case = Case(tmp_path)
    case.model.data = data = [1, 2]

    def is_the_same(probe):
        with probe.model() as model:
            return model.data is data

    case.metrics = {"same": is_the_same}
    assert case.track(shared=[data] if is_shared else [])["same"]["value"] == [is_shared]


def test_a_module_may_have_a_hash_that_changes_as_those_of_torchmetrics_do(tmp_path):
    class Counter(nn.Module):
        calls = 0

        def forward(self, inputs):
            self.calls += 1
            return inputs

        def __hash__(self):
            return self.calls

    case = Case(tmp_path, counter := Counter())
    assert list(case.track(steps=2)["beta"]["step"]) == [0, 1]
    assert counter.calls == 2


def test_on_row_gets_each_row_once_as_it_is_stored(tmp_path):
    case, rows = Case(tmp_path), []
    grid = labelled([[1, 2], [3, 4]], layer=["a", "b"], multiple=[0.5, 2])
    case.metrics = {"m": lambda probe: {"x": probe.step, "grid": grid, "long": np.zeros(101)}}
    with case.tracker(every=2, on_row=rows.append) as tracker:
        for step in range(3):
            with tracker.step(case.batch):
                case.update()
            tracker.log("train", loss=torch.tensor(0.5))
            assert (rows[-1].step, rows[-1].scalars()) == (step, {"train/loss": 0.5})
    order = [("m", 0), ("train", 0), ("train", 1), ("m", 2), ("train", 2)]
    assert [(row.name, row.step) for row in rows] == order
    cells = {"m/grid/a/0.5": 1, "m/grid/a/2.0": 2, "m/grid/b/0.5": 3, "m/grid/b/2.0": 4}
    assert rows[3].scalars() == {"m/x": 2} | cells
    assert rows[3].fields["long"].shape == (101,)


def test_a_logger_that_draws_scribbles_and_fails_changes_nothing(tmp_path):
    rows = []

    def logger(row):
        rows.append((row.name, random.random(), torch.rand(1)))
        for values in row.fields.values():
            values[...] = 0
        raise ConnectionError("no route")

    expected = (plain := made(small_loop)).track(five_metrics(), tmp_path / "plain.h5")
    with pytest.warns(UserWarning, match="the logger failed on 'loss' at step 0") as caught:
        run = (loop := made(small_loop)).track(five_metrics(), tmp_path / "run.h5", on_row=logger)
    assert len(caught) == 1 and len(rows) == 15
    assert_identical(loop.states, plain.states)
    for group in expected:
        np.testing.assert_equal(dict(run[group]), dict(expected[group]))
