"""The metrics of training dynamics, against their known values."""

import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import SGD, AdamW
from torch.utils.data import DataLoader, TensorDataset

from landscape import Measure, MetricError, MismatchWarning, Tracker, measure, open_run
from landscape.errors import InputError
from landscape.metrics import (
    AngularUpdate,
    CriticalSharpness,
    ExpectedBatchSharpness,
    GradientGrowth,
    NoiseScale,
    Sharpness,
    StableRank,
)
from tests.metrics.dense_hessian import DRAWS, MIDDLES, Problem, classify, make_problem


def one(metric, model, loss_fn, batches, optimizer=None):
    return measure(model, loss_fn, batches, {"m": metric}, optimizer)["m"]


def tracked(chosen, model, optimizer, loss_fn, batches, path, every=1, **options):
    with Tracker(model, optimizer, loss_fn, chosen, every, path / "run.h5", **options) as tracker:
        for batch in batches:
            with tracker.step(batch):
                optimizer.zero_grad()
                loss_fn(model, batch).backward()
                optimizer.step()
    return open_run(path / "run.h5")


def bowl(model, curvatures):
    return (curvatures * model["w"] ** 2).sum() / 2


def at(*values):
    return nn.ParameterDict({"w": torch.tensor(values).double()})


CURVATURES = torch.tensor([1.0, 4.0, 9.0]).double()


def test_critical_sharpness_follows_the_real_update_and_is_nan_uphill(tmp_path):
    model = at(1.0, 1.0, 1.0)
    twin = copy.deepcopy(model)
    chosen, optimizer = {"c": CriticalSharpness(tol=1e-6)}, SGD(model.parameters(), 0.05, 0.9)
    found = tracked(chosen, model, optimizer, bowl, [CURVATURES] * 12, tmp_path)["c"]
    w, u, expected = twin["w"].detach(), 0, []
    for _ in range(12):
        u = 0.9 * u + (g := CURVATURES * w)
        expected.append((u @ (CURVATURES * u) / (u @ g)).item() if u @ g > 0 else math.nan)
        w = w - 0.05 * u
    assert 0 < np.isnan(expected).sum() < 12
    np.testing.assert_allclose(found["value"], expected, rtol=1e-6)
    np.testing.assert_allclose(found["multiple"], 2 / 0.05 / np.array(expected), rtol=1e-6)


@pytest.mark.parametrize("lr", [None, 1e-5, 100])
def test_critical_sharpness_along_the_gradient_does_not_depend_on_the_rate(lr):
    model = at(1.0, 1.0, 1.0)
    found = one(
        CriticalSharpness("gradient"), model, bowl, [CURVATURES], lr and SGD(model.parameters(), lr)
    )
    assert found["value"] == pytest.approx((1 + 4**3 + 9**3) / (1 + 4**2 + 9**2), rel=0.01)
    assert np.isnan(found["multiple"]) == (lr is None)


def test_critical_sharpness_of_a_slope_is_zero_and_of_rounding_is_unknown():
    metric = CriticalSharpness("gradient")
    assert one(metric, at(1.0), lambda m, b: m["w"].sum(), [0])["value"] == 0
    with pytest.warns(MismatchWarning, match="rounding"):
        found = one(metric, at(1e-9, 0, 0), lambda m, b: 1 + bowl(m, b), [CURVATURES])
    assert np.isnan(found["value"])


def test_expected_batch_sharpness_is_the_mean_of_each_batchs_own():
    problem, terms = make_problem(MIDDLES["batch_norm"], microbatches=4), []
    for single in (Problem(problem.model, [batch]) for batch in problem.batches):
        g = single.gradient(single.weights)
        terms.append(float(g @ single.product(g) / (g @ g)))
    ragged = tuple(part[:2] for part in problem.batches[0])  # with BN, another function
    found = one(ExpectedBatchSharpness(), problem.model, classify, [*problem.batches, ragged])
    assert found["value"] == pytest.approx(np.mean(terms))
    assert found["standard_error"] == pytest.approx(np.std(terms, ddof=1) / 2, rel=1e-5)
    assert found["batch_size"] == 12


def squared(model, batch):
    return (model(batch[0]) - batch[1]).square().mean()


def test_the_noise_scale_of_noiseless_regression_is_one_more_than_its_dimensions():
    torch.manual_seed(0)
    model, x = nn.Linear(8, 1, bias=False), torch.randn(200 * 32, 8)
    batches = [(part, part.sum(1, keepdim=True)) for part in x.split(32)]
    found = one(NoiseScale(), model, squared, batches)
    assert abs(found["value"] - 9) < 3 * found["standard_error"] < 1.5


def test_the_noise_scale_of_ragged_batches_and_its_jackknife():
    model, sizes = at(0.0, 0.0, 0.0), np.array([5, 5, 9, 2, 5])
    batches = (1 + torch.randn(26, 3, generator=torch.Generator().manual_seed(0))).double()
    batches = batches.split(sizes.tolist())
    grads = np.array([batch.mean(0) for batch in batches])

    def estimates(g, b):
        mean = b @ g / b.sum()
        variance = b @ ((g - mean) ** 2).sum(1) / (len(b) - 1)
        return variance, mean @ mean - variance / b.sum()

    variance, signal = estimates(grads, sizes)
    without = np.array([estimates(np.delete(grads, i, 0), np.delete(sizes, i)) for i in range(5)])
    slopes = np.array([1 / signal, -variance / signal**2])
    found = one(NoiseScale(), model, lambda m, batch: (batch @ m["w"]).mean(), batches)
    assert found["value"] == pytest.approx(variance / signal)
    assert found["standard_error"] == pytest.approx(math.sqrt(4 * np.var(without @ slopes)))


def test_each_sample_has_its_own_dropout():
    problem = make_problem(MIDDLES["dropout"])
    assert one(NoiseScale(), problem.model, classify, problem.batches * 3)["variance"] > 0.1
    problem.model.eval()
    assert one(NoiseScale(), problem.model, classify, problem.batches * 3)["variance"] < 1e-20


@pytest.mark.parametrize("metric", [NoiseScale, ExpectedBatchSharpness])
def test_one_batch_is_not_enough(metric, tmp_path):
    problem = make_problem(MIDDLES["plain"])
    optimizer = SGD(problem.model.parameters())
    with pytest.raises(MetricError, match="data="):
        tracked({"m": metric()}, problem.model, optimizer, classify, problem.batches, tmp_path)


def test_a_tracker_draws_from_the_training_loader_and_leaves_it_alone(tmp_path):
    def train(path, chosen):
        model = make_problem(MIDDLES["dropout"]).model
        data = TensorDataset(torch.randn(24, 3).double(), torch.randint(3, (24,)))
        loader = DataLoader(data, 6, shuffle=True, generator=torch.Generator().manual_seed(0))
        epochs = (batch for _ in range(2) for batch in loader)
        first = Problem(copy.deepcopy(model).eval(), [data.tensors])
        optimizer = SGD(model.parameters(), 0.1)
        return (
            model,
            first,
            tracked(chosen, model, optimizer, classify, epochs, path, 3, data=loader),
        )

    whole = Measure(Sharpness(tol=1e-6), mode="eval", batch="data")
    chosen = {"noise": NoiseScale(), "batch": ExpectedBatchSharpness(3), "whole": whole}
    model, first, run = train(tmp_path / "measured", chosen)
    untouched = train(tmp_path / "plain", {})[0]
    torch.testing.assert_close(model.state_dict(), untouched.state_dict(), rtol=0, atol=0)
    assert run["whole"]["largest"][0] == pytest.approx(first.eigenvalues[-1])
    assert (run["noise"]["variance"] > 0).all() and (run["batch"]["batch_size"] == 6).all()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "pass data="),
        (iter([]), "list_iterator"),
        (DataLoader([0], num_workers=1, persistent_workers=True), "persistent_workers"),
    ],
)
def test_data_that_cannot_be_drawn_from_is_refused(data, message, tmp_path):
    model, chosen = at(1.0), {"s": Measure(Sharpness(), batch="data")}
    with pytest.raises(InputError, match=message):
        tracked(chosen, model, SGD(model.parameters()), bowl, [], tmp_path, data=data)


@pytest.mark.parametrize(
    ("make", "angle"),
    [
        (lambda p: SGD(p, 0.5, momentum=0.5, weight_decay=0.01), math.sqrt(2 * 0.005 / 1.5)),
        (lambda p: AdamW(p, 0.05, (0.5, 0.99), weight_decay=0.1), math.sqrt(0.01 * 0.5 / 1.5)),
    ],
    ids=["sgd", "adamw"],
)
def test_a_unit_before_bn_settles_at_the_known_angle(make, angle, tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 32, bias=False), nn.BatchNorm1d(32, affine=False))
    batches = (torch.randn(16, 64) for _ in range(601))

    def noise(model, batch):
        return (model(batch) * torch.randn(16, 32)).sum() / 16

    chosen, optimizer = {"a": AngularUpdate()}, make(model.parameters())
    found = tracked(chosen, model, optimizer, noise, batches, tmp_path, 100)["a"]
    assert found["angle"][-3:].mean() == pytest.approx(angle, rel=0.05)


def test_a_tiny_angle_is_kept_and_an_empty_unit_is_left_out():
    model = nn.Linear(2, 3, bias=False)
    model.weight.data = torch.tensor([[1.0, 0], [2, 0], [0, 0]])
    optimizer = SGD(model.parameters(), 2**-40)
    found = one(AngularUpdate(), model, lambda m, x: m(x).sum(), [torch.eye(2)[1:]], optimizer)
    np.testing.assert_allclose(found["angle"], [0.75 * 2**-40])


def deep(with_bn, width=256, depth=12):
    torch.manual_seed(0)
    model = nn.Sequential()
    for _ in range(depth):
        model.append(linear := nn.Linear(width, width, bias=False))
        nn.init.kaiming_normal_(linear.weight)
        model.extend([nn.BatchNorm1d(width)] * with_bn + [nn.ReLU(inplace=True)])
    return model, [(torch.randn(128, width), torch.randn(128, width))]


@pytest.mark.parametrize(
    ("with_bn", "growth"), [(True, (math.pi / (math.pi - 1)) ** 0.5), (False, 1)]
)
def test_gradients_grow_by_the_known_factor(with_bn, growth):
    model, batches = deep(with_bn)
    found = one(GradientGrowth(), model, lambda m, b: (m(b[0]) * b[1]).mean(), batches)
    assert np.exp(np.log(found["ratio"][1:-1]).mean()) == pytest.approx(growth, abs=0.03)


@pytest.mark.parametrize("shape", [(6, 3), (6, 2, 3)])
def test_the_gradient_is_that_of_the_output_before_an_in_place_module(shape):
    torch.manual_seed(DRAWS)
    model, x = nn.Sequential(nn.Linear(3, 4), nn.ReLU(True), nn.Linear(4, 2)), torch.randn(shape)
    last = model[2](torch.relu(first := model[0](x)))
    expected = [g.norm() for g in torch.autograd.grad(last.square().mean(), (first, last))]
    found = one(GradientGrowth(), model, lambda m, b: m(b).square().mean(), x.split(4))
    np.testing.assert_allclose(found["norm"], expected, rtol=1e-5)


def test_rank_collapses_with_depth_unless_there_is_bn():
    plain, bn = (
        one(StableRank(), model, squared, batches)["rank"]
        for model, batches in (deep(False), deep(True))
    )
    assert plain[0] > 10 and plain[-1] < 1.3 and bn[-1] > 2 * plain[-1]


def test_the_stable_rank_of_known_directions():
    model = nn.Linear(3, 3, bias=False)
    nn.init.eye_(model.weight)
    x = torch.tensor([[1.0, 0, 0], [-5, 0, 0], [0, 2, 0], [0, 0, 9], [0, 0, 0]])
    assert one(StableRank(), model, squared, [(x, 0 * x)])["rank"] == pytest.approx([2])
