"""Probes have the modes, rates and trained parameters that the loop really used."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from landscape import open_run
from landscape.errors import InputError
from landscape.metrics import GradientGrowth, Sharpness
from landscape.models import Noise
from tests.probing.cases import Case, classify, measured


def assert_measures(case, expected, update=None, rtol=1e-9, **options):
    run = case.track(update, **options)
    np.testing.assert_allclose(measured(run), expected, rtol=rtol)
    assert not case.warnings
    return run


class TwoPass(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})
        self.base = torch.optim.SGD(self.param_groups, lr)

    def update(self, loss, between):
        weights = self.param_groups[0]["params"]
        start = [weight.data.clone() for weight in weights]
        loss().backward()
        for weight in weights:
            weight.data += 0.05 * weight.grad
        self.zero_grad()
        between()
        loss().backward()
        for weight, value in zip(weights, start, strict=True):
            weight.data.copy_(value)
        self.base.step()


def test_sam_with_its_rate_set_in_the_block_and_bn_off_in_its_second_pass(tmp_path):
    case = Case(tmp_path, nn.BatchNorm1d(6))
    case.optimizer = TwoPass(case.model.parameters(), 0.01)

    def update():
        case.optimizer.param_groups[0]["lr"] = 0.5
        case.optimizer.update(case.loss, case.model[1].eval)

    assert_measures(case, case.expected(lr=0.5), update)


def test_a_closure_that_sets_the_mode_and_a_scheduler_in_the_block(tmp_path):
    case = Case(tmp_path, nn.BatchNorm1d(6))
    expected, scheduler = case.expected(), torch.optim.lr_scheduler.StepLR(case.optimizer, 1)
    case.model.eval()

    def closure():
        case.model.train()
        case.loss().backward()

    assert_measures(case, expected, lambda: (case.optimizer.step(closure), scheduler.step()))


class Wrapper(torch.optim.Optimizer):
    """As Lookahead and accelerate's optimiser, it never runs `Optimizer.__init__`."""

    def __init__(self, inner):
        self.inner = inner

    param_groups = property(lambda self: self.inner.param_groups)
    state = property(lambda self: self.inner.state)

    def zero_grad(self):
        self.inner.zero_grad()

    def step(self):
        self.param_groups[0]["lr"] = 0.3
        self.inner.step()


def test_an_optimiser_that_wraps_another(tmp_path):
    case = Case(tmp_path)
    case.optimizer = Wrapper(case.optimizer)
    case.metrics["own"] = lambda probe: probe.lr
    assert_measures(case, case.expected(lr=0.3))


def test_parameters_that_are_unfrozen_only_inside_the_block(tmp_path):
    case = Case(tmp_path)
    case.model.requires_grad_(False)

    def update():
        case.model.requires_grad_(True)
        case.update()
        case.model.requires_grad_(False)

    assert_measures(case, case.expected(), update, steps=2)
    assert not any(weight.requires_grad for weight in case.model.parameters())


def test_parameters_that_are_frozen_inside_the_block(tmp_path):
    case = Case(tmp_path)
    case.metrics = {"count": lambda probe: len(probe.grad)}
    run = case.track(lambda: (case.model[0].requires_grad_(False), case.update()))
    assert run["count"]["value"].tolist() == [2] and not case.warnings


def test_a_step_that_trains_nothing_is_refused(tmp_path):
    case = Case(tmp_path)
    case.model.requires_grad_(False)
    with pytest.raises(InputError, match="requires_grad"):
        case.track(lambda: None)


@pytest.mark.parametrize("reuse", [False, True])
def test_hooks_on_parameters_act_on_neither_gradient(reuse, tmp_path):
    case = Case(tmp_path)
    case.model[0].weight.register_hook(lambda gradient: gradient / 2)
    start = case.model[0].weight.detach().clone()
    with case.tracker(reuse_step=reuse) as tracker:
        for _ in range(4):  # the last is past the checks, so it is the one that reuses
            expected = case.expected()
            with tracker.step(case.batch):
                case.update()
    run = open_run(case.path)
    assert run["beta"]["beta"][-1] == pytest.approx(expected[2], rel=1e-9)
    assert not run.warnings and not torch.equal(start, case.model[0].weight)


@pytest.mark.parametrize(
    "cast",
    [torch.Tensor.bfloat16, lambda x: x.to(torch.bfloat16), lambda x: x.to(dtype=torch.bfloat16)],
)
def test_a_bfloat16_model_whose_loss_casts_its_input(cast, tmp_path):
    case = Case(tmp_path, dtype=torch.bfloat16)
    expected = case.expected()
    case.batch = case.batch[0].double(), case.batch[1]
    case.loss_fn = lambda model, batch: classify(model, (cast(batch[0]), batch[1]))
    assert_measures(case, expected, rtol=1e-4)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_under_autocast(reentrant, tmp_path):
    def loss_fn(model, batch):
        with torch.autocast("cpu"):
            hidden = checkpoint(model[1:], model[0](batch[0]), use_reentrant=reentrant)
            return nn.functional.cross_entropy(hidden, batch[1])

    plain, case = (Case(tmp_path / name, dtype=torch.float32) for name in "ab")
    plain.metrics["top"] = case.metrics["top"] = Sharpness()
    case.metrics["growth"] = GradientGrowth(["0"])
    expected, case.loss_fn = case.expected(), loss_fn
    run = assert_measures(case, expected, rtol=1e-4)
    assert run["top"]["largest"] == pytest.approx(plain.track()["top"]["largest"], rel=1e-5)


@pytest.mark.parametrize("lr", [1e-5, 1e-7, 1e-9])
def test_a_step_below_the_rounding_is_taken_in_float64(lr, tmp_path):
    case = Case(tmp_path, dtype=torch.float32)
    case.optimizer.param_groups[0]["lr"] = lr
    assert_measures(case, case.expected(lr), rtol=1e-3)


def test_a_step_below_float64s_rounding_is_scaled_down_from_a_longer_one(tmp_path):
    case = Case(tmp_path)
    expected, case.optimizer.param_groups[0]["lr"] = case.expected(1e-7)[2], 1e-16
    assert case.track()["beta"]["beta"][0] == pytest.approx(expected, rel=0.01)


def test_it_is_nan_if_the_gradient_is_not_linear_over_that(tmp_path):
    case = Case(tmp_path)
    case.loss_fn = lambda m, b: classify(m, b) + (1e13 * m[0].weight).sin().sum() / 1e13
    case.optimizer.param_groups[0]["lr"] = 1e-16
    assert np.isnan(case.track()["beta"]["beta"]).all()
    assert "too small for the precision" in case.warnings[0]


def test_a_metric_that_takes_such_a_step_itself_is_warned(tmp_path):
    case = Case(tmp_path, dtype=torch.float32)
    case.metrics = {"own": lambda probe: probe.along(1e-6).loss}
    case.track()
    assert "change_along" in case.warnings[0]


def test_a_probe_that_a_metric_keeps_still_has_its_own_update(tmp_path):
    case, kept = Case(tmp_path), []
    case.metrics = {"keep": lambda probe: len([kept.append(probe)])}
    case.track(steps=2)
    first, second = kept
    assert torch.equal(first.updated["0.weight"], second.params["0.weight"])


def test_a_step_in_float64_has_the_noise_of_the_real_one(tmp_path):
    betas = []
    for lr in (1e-3, 1e-8):
        case = Case(tmp_path / str(lr), Noise(), nn.Dropout(0.2), dtype=torch.float32)
        case.optimizer.param_groups[0]["lr"] = lr
        betas.append(case.track()["beta"]["beta"][0])
        assert not case.warnings
    assert betas[1] == pytest.approx(betas[0], rel=0.01)
