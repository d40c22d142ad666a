"""The three promises, for what ordinary training loops do."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn, optim

from landscape import Measure, MetricError, open_run
from landscape.metrics import LossLandscape
from tests.probing.loops import (
    Loop,
    assert_identical,
    assert_promises,
    assert_row,
    classify,
    examples,
    five_metrics,
    made,
    small_loop,
)
from tests.probing.naive import NaiveStep


def groups(model):
    return [{"params": model[0].parameters(), "lr": 0.03}, {"params": model[1:].parameters()}]


@pytest.mark.parametrize("direction", ["gradient", "update"])
@pytest.mark.parametrize(
    "optimizer",
    [
        lambda model: optim.AdamW(groups(model), lr=0.01),
        lambda model: optim.SGD(groups(model), lr=0.1, momentum=0.9, weight_decay=0.1),
        lambda model: optim.RMSprop(model[1:].parameters(), lr=torch.tensor(0.01)),
    ],
)
def test_groups_schedulers_clipping_and_accumulation(optimizer, direction, tmp_path):
    def make():
        loop = small_loop(microbatches=3)
        loop.optimizer = optimizer(loop.model)
        scheduler = optim.lr_scheduler.StepLR(loop.optimizer, 1, 0.5)

        def update(*microbatches):
            for batch in microbatches:
                (classify(loop.model, batch) / 3).backward()
            nn.utils.clip_grad_norm_(loop.model.parameters(), 0.05)
            loop.optimizer.step()
            loop.model.zero_grad(set_to_none=False)
            scheduler.step()

        loop.update = update
        return loop

    run = assert_promises(make, tmp_path / "run.h5", direction=direction)
    assert run["beta"].attrs["direction"] == direction


def test_lbfgs_with_a_closure(tmp_path):
    def make():
        loop = small_loop(dropout=0)
        loop.optimizer = optim.LBFGS(loop.model.parameters(), lr=0.1, max_iter=3)

        def closure(batch):
            loop.optimizer.zero_grad()
            (loss := classify(loop.model, batch)).backward()
            return loss

        loop.update = lambda batch: loop.optimizer.step(lambda: closure(batch))
        return loop

    assert_promises(make, tmp_path / "run.h5", direction="update")


def assert_same_rows(run, reference):
    for group in reference:
        for field in reference[group].fields:
            np.testing.assert_array_equal(run[group][field], reference[group][field], field)


@pytest.fixture
def reference(tmp_path):
    return made(small_loop).track(five_metrics(), tmp_path / "reference.h5")


def test_modes_and_rates_that_are_set_inside_the_block(reference, tmp_path):
    loop = made(small_loop)
    with loop.tracker(five_metrics(), tmp_path / "run.h5") as tracker:
        for (batch,) in loop.steps:
            loop.model.eval()
            loop.optimizer.param_groups[0]["lr"] = 7
            with tracker.step(batch):
                loop.model.train()
                loop.optimizer.param_groups[0]["lr"] = 0.1
                loop.update(batch)
    assert_same_rows(open_run(tmp_path / "run.h5"), reference)


@pytest.mark.parametrize("outer", [torch.no_grad, torch.inference_mode])
def test_gradients_switched_off_around_the_tracker(outer, reference, tmp_path):
    loop = made(small_loop)
    with loop.tracker(five_metrics(), tmp_path / "run.h5") as tracker:
        for (batch,) in loop.steps:
            with outer(), tracker.step(batch), torch.inference_mode(False), torch.enable_grad():
                loop.update(batch)
    assert_same_rows(open_run(tmp_path / "run.h5"), reference)


def test_a_loss_that_ignores_its_argument_for_the_global_model(reference, tmp_path):
    loop = made(small_loop)
    loop.loss_fn = lambda _, batch: classify(loop.model, batch)
    assert_same_rows(loop.track(five_metrics(), tmp_path / "run.h5"), reference)


def test_several_optimisers(reference, tmp_path):
    loop = made(small_loop)
    optimizers = [optim.SGD(part.parameters(), lr=0.1) for part in (loop.model[0], loop.model[1:])]
    loop.optimizer = optimizers
    with loop.tracker(five_metrics(), tmp_path / "run.h5") as tracker:
        for (batch,) in loop.steps:
            with tracker.step(batch):
                loop.model.zero_grad()
                classify(loop.model, batch).backward()
                for optimizer in optimizers:
                    optimizer.step()
    assert_same_rows(open_run(tmp_path / "run.h5"), reference)


@pytest.mark.parametrize("way", ["wrapper", "wrapper in the loss", "in place", "loss"])
def test_compiled_training_is_probed_eagerly(way, reference, tmp_path):
    torch.compiler.reset()
    loop, runs = made(small_loop), []

    def backend(graph, inputs):
        return lambda *arguments: runs.append(graph) or graph(*arguments)

    if way == "wrapper":
        loop.model = torch.compile(loop.model, backend=backend)
    elif way == "wrapper in the loss":
        compiled = torch.compile(loop.model, backend=backend)
        loop.loss_fn = lambda _, batch: classify(compiled, batch)
    elif way == "in place":
        wrapped = torch.compile(loop.model[0], backend=backend)
        loop.model[0] = wrapped
        loop.model.compile(backend=backend)
    else:
        loop.loss_fn = torch.compile(classify, backend=backend)
    run = loop.track(five_metrics(), tmp_path / "run.h5")
    assert_same_rows(run, reference)
    assert list(run["shift"]["layer"]) == list(reference["shift"]["layer"])
    assert len(runs) == len(loop.steps)


def in_autocast(model, batch):
    with torch.autocast("cpu", torch.bfloat16):
        return classify(model, batch)


@pytest.mark.parametrize("way", ["autocast", "weights"])
def test_bfloat16_training_is_probed_in_float32(way, tmp_path):
    def make():
        if way == "weights":
            return small_loop(torch.bfloat16)
        loop = small_loop(torch.float32)
        loop.loss_fn = in_autocast
        return loop

    tracked = made(make)
    run = tracked.track(five_metrics(), tmp_path / "run.h5")
    assert_identical(tracked.states, made(make).train())
    loop = made(make)
    model, ((inputs, labels),) = copy.deepcopy(loop.model).float(), loop.steps[0]
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    assert_row(
        run, 0, NaiveStep(model, optimizer, classify, [(inputs.float(), labels)]).rays(), 1e-4
    )
    assert run["beta"].attrs["precision"] == "float32"


def test_reduced_precision_products_are_off_only_while_probing(tmp_path):
    def precision(probe):
        return torch.backends.cuda.matmul.fp32_precision == "tf32"

    if not hasattr(torch.backends.cudnn, "conv"):
        pytest.skip("torch 2.9 brought this setting")
    torch.set_float32_matmul_precision("high")
    try:
        run = made(small_loop).track({"tf32": precision}, tmp_path / "run.h5")
        assert precision(None) and torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert not run["tf32"]["value"].any()


@pytest.mark.parametrize("fused", [False, True])
def test_a_step_that_a_grad_scaler_skips_has_no_update_to_measure(fused, tmp_path):
    def make():
        loop = small_loop(torch.float32)
        loop.optimizer = optim.SGD(loop.model.parameters(), lr=0.1, fused=fused)
        scaler, overflows = torch.amp.GradScaler("cpu"), iter([1, np.inf, 1])

        def update(batch):
            loop.optimizer.zero_grad()
            scaler.scale(classify(loop.model, batch) * next(overflows)).backward()
            scaler.step(loop.optimizer)
            scaler.update()
            loop.optimizer.zero_grad()

        loop.update = update
        return loop

    tracked, metrics = made(make), five_metrics("update") | {"downhill": LossLandscape()}
    with pytest.warns(UserWarning, match="made no update"):
        run = tracked.track(metrics, tmp_path / "run.h5")
    assert_identical(tracked.states, made(make).train())
    for values in (run["shift"]["cosine"], run["loss"]["loss"], run["gradient"]["difference"]):
        assert np.isnan(values).all(axis=1).tolist() == [False, True, False]
    assert np.isfinite(run["downhill"]["loss"]).all()


def test_a_teacher_and_a_generator_that_a_helper_uses_are_left_alone(tmp_path):
    def make():
        loop = small_loop()
        teacher = nn.Sequential(nn.Linear(5, 3), nn.BatchNorm1d(3)).double()
        kit = SimpleNamespace(teachers=[teacher], generator=torch.Generator().manual_seed(1))

        def targets(inputs):
            return kit.teachers[0](inputs + torch.rand(5, generator=kit.generator)).detach()

        loop.loss_fn = lambda model, batch: (model(batch[0]) - targets(batch[0])).square().mean()
        return loop, kit

    (tracked, kit), metrics = made(make), {"loss": LossLandscape([0])}
    run = tracked.track(metrics, tmp_path / "run.h5")
    untracked, untouched = made(make)
    assert_identical(tracked.states, untracked.train())
    assert_identical(kit.teachers[0].state_dict(), untouched.teachers[0].state_dict())
    assert np.array_equal(run["loss"]["loss"][:, 0], run["loss"]["base_loss"])


def test_parameters_listed_in_advance_are_refused(tmp_path):
    loop = made(small_loop)
    weights = list(loop.model.parameters())
    loop.loss_fn = lambda model, batch: classify(model, batch) + weights[0].square().sum()
    with pytest.raises(MetricError, match="made earlier"):
        loop.track(five_metrics(), tmp_path / "run.h5")


def test_other_draws_inside_the_block_are_reported(tmp_path):
    loop = made(small_loop)
    loop.update = lambda batch: (torch.rand(3), loop.plain_update(batch))
    with pytest.warns(UserWarning, match="other random numbers"):
        run = loop.track({"loss": LossLandscape()}, tmp_path / "run.h5")
    assert "maybe not" in run["loss"].attrs["draws"]


def test_eval_mode_and_a_fixed_batch_are_options_and_are_recorded(tmp_path):
    fixed = made(lambda: examples(20, 5))
    metrics = {"loss": Measure(LossLandscape(), mode="eval", batch="fixed")}
    tracked = made(small_loop)
    run = tracked.track(metrics, tmp_path / "run.h5", fixed_batch=fixed)
    assert_identical(tracked.states, made(small_loop).train())
    for row, step in enumerate(made(small_loop).naive_steps()):
        step.model.eval()
        step.microbatches = [fixed]
        assert_row(run, row, {"loss": step.rays()["loss"]})
    assert (run["loss"].attrs["mode"], run["loss"].attrs["batch"]) == ("eval", "fixed")


def test_infinity_and_nan_are_stored_as_they_are(tmp_path):
    steps = [[torch.tensor([x])] for x in (1.0, 1e30, 1.0)]
    loop = made(lambda: Loop(nn.Linear(1, 1), steps, lambda net, x: net(x).square().sum()))
    run = loop.track(five_metrics(), tmp_path / "run.h5")
    first, second, third = run["loss"]["base_loss"]
    assert np.isfinite(first) and second == np.inf and not np.isfinite(third)
    assert np.isnan(run["beta"]["beta"][1:]).all()
