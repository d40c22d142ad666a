import copy
import math

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.stats import wasserstein_distance
from torch import nn

from landscape import Measure, Tracker, open_run
from landscape.metrics import (
    BatchSharpness,
    CovariateShift,
    HessianTrace,
    InvariantSharpness,
    LayerScales,
    LossSurface,
    Rescaling,
    Sharpness,
    SpectralDensity,
)
from tests.metrics.dense_hessian import (
    MIDDLES,
    Problem,
    classify,
    make_problem,
    probe_of,
    problem,
    quadratic,
)


@pytest.mark.parametrize("name", MIDDLES)
def test_batch_sharpness_is_the_rayleigh_quotient_of_the_gradient(name):
    net = problem(name)
    g = net.gradient(net.weights).numpy()
    assert float(BatchSharpness()(net.probe())["value"]) == approx(g @ net.hessian @ g / (g @ g))


def test_batch_sharpness_of_huge_and_of_zero_gradients():
    assert float(BatchSharpness()(quadratic([1e30, 1.0]))["value"]) == approx(1e30, rel=1e-5)
    assert BatchSharpness()(quadratic([2.0, 1.0], at=0.0))["value"].isnan()


@pytest.mark.parametrize("name", MIDDLES)
def test_the_trace_and_its_error_match_a_dense_hessian(name):
    hessian, samples = problem(name).hessian, 99  # more would be deflated
    off_diagonal = hessian - np.diag(np.diag(hessian))
    error = math.sqrt(2 * (off_diagonal**2).sum() / samples)  # Hutchinson's variance
    row = HessianTrace(samples)(problem(name).probe())
    assert row["value"] == approx(np.trace(hessian), abs=4 * error)
    assert row["standard_error"] == approx(error, rel=0.3)


def test_the_trace_of_a_diagonal_hessian_is_exact():
    assert HessianTrace(2)(quadratic([-9.0, 1.0, 3.0])) == {"value": -5, "standard_error": 0}


@pytest.mark.parametrize("name", MIDDLES)
def test_the_density_matches_a_dense_hessian(name):
    expected = problem(name).eigenvalues
    row = SpectralDensity(nodes=16, samples=16)(problem(name).probe())
    nodes, weights = row["eigenvalue"].values, row["weight"].values
    assert weights.sum(1) == approx(1) and row["parameters"] == len(expected)
    distance = wasserstein_distance(nodes.ravel(), expected, weights.ravel())
    assert distance < 0.02 * np.ptp(expected)
    assert (nodes.min(), nodes.max()) == approx((expected[0], expected[-1]), rel=1e-3)


@pytest.mark.parametrize(
    "eigenvalues", [[-50.0, *np.linspace(-1, 3, 200)], [2.0] * 4, [0.0] * 4, [1.0, 1.0, 5.0]]
)
def test_the_quadrature_of_a_diagonal_hessian_has_exact_moments(eigenvalues):
    eigenvalues = np.array(eigenvalues)
    row = SpectralDensity(nodes=30, samples=1)(quadratic(eigenvalues))
    for power in range(8):
        moment = (row["weight"].values * row["eigenvalue"].values ** power).sum()
        assert moment == approx((eigenvalues**power).mean(), rel=1e-8)


def test_layer_scales():
    net = problem("batch_norm")
    row, gradient = LayerScales()(net.probe(lr=0.3)), net.gradient(net.weights).numpy()
    norms = [float(net.model[index].weight.detach().norm()) for index in (0, 3)]
    assert row["weight_norm"].axes == {"layer": ["0", "3"]}
    assert row["weight_norm"].values == approx(norms)
    assert row["gradient_norm"].values == approx(
        np.linalg.norm(gradient[[range(12), range(24, 36)]], axis=1)
    )
    assert row["effective_lr"].values == approx([0.3 / norm**2 for norm in norms])
    with pytest.raises(ValueError, match="'1' is not a layer"):
        LayerScales(["1"])(net.probe())


@pytest.mark.parametrize("metric", [LayerScales, CovariateShift])
def test_a_parametrised_layer_that_the_step_skips_is_nan(metric):
    model = nn.Linear(3, 2)
    model.spare = nn.utils.parametrizations.weight_norm(nn.Linear(3, 2))
    probe = probe_of(model, [(torch.ones(4, 3), torch.tensor([0, 1, 0, 1]))])
    assert all(np.isnan(field.values).all() for field in metric(["spare"])(probe).values())


def test_invariant_sharpness_matches_a_dense_hessian():
    net = problem("batch_norm")
    first, last = (net.model[index].weight.detach().norm(dim=1).numpy() for index in (0, 3))
    d = np.concatenate([first.repeat(3), first, np.ones(8), last.repeat(4), last])
    expected = np.linalg.eigvalsh(d[:, None] * net.hessian * d)[-1]
    assert InvariantSharpness(1e-6)(net.probe())["largest"] == approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("norm", "factors"), [(nn.BatchNorm1d, [0.1, 0.5, 2, 7]), (nn.LayerNorm, [0.1] * 4)]
)
def test_invariant_sharpness_ignores_what_the_normaliser_does(norm, factors):
    net = make_problem(lambda: [norm(4, eps=1e-14)])
    scaled = Problem(copy.deepcopy(net.model), net.batches)
    scaled.model[0].weight.data *= torch.tensor(factors)[:, None]
    scaled.model[0].bias.data *= torch.tensor(factors)
    invariant, usual = InvariantSharpness(1e-6), Sharpness()
    assert invariant(scaled.probe())["largest"] == approx(invariant(net.probe())["largest"])
    assert usual(scaled.probe())["largest"] > 2 * usual(net.probe())["largest"]


def all_metrics():
    return {
        "sharpness": Sharpness(smallest=True, top=2),
        "fixed_eval": Measure(Sharpness(), mode="eval", batch="fixed"),
        "rescaling": Rescaling(),
        "invariant": InvariantSharpness(),
        "batch": BatchSharpness(),
        "trace": HessianTrace(2),
        "density": SpectralDensity(4, 1),
        "scales": LayerScales(),
        "surface": LossSurface(points=2),
    }


def train(net, metrics, path):
    optimizer, batch = torch.optim.SGD(net.model.parameters(), lr=0.1), net.batches[0]
    with Tracker(net.model, optimizer, classify, metrics, path=path, fixed_batch=batch) as tracker:
        for _ in range(2):
            with tracker.step(batch):
                optimizer.zero_grad()
                classify(net.model, batch).backward()
                optimizer.step()
    return net.model.state_dict(), torch.get_rng_state()


def test_they_are_stored_and_leave_training_untouched(tmp_path):
    measured = train(make_problem(MIDDLES["dropout"]), all_metrics(), tmp_path / "a.h5")
    alone = train(make_problem(MIDDLES["dropout"]), {}, tmp_path / "b.h5")
    torch.testing.assert_close(measured, alone, rtol=0, atol=0)
    run = open_run(tmp_path / "a.h5")
    assert run["sharpness"]["top"].shape == (2, 2) and run["sharpness"]["converged"].all()
    assert (run["sharpness"].attrs["mode"], run["fixed_eval"].attrs["mode"]) == ("train", "eval")


@pytest.mark.filterwarnings("error")
def test_a_diverged_net_gives_nan_throughout(tmp_path):
    net = make_problem(MIDDLES["batch_norm"])
    net.model[0].weight.data[0, 0] = math.inf
    train(net, all_metrics(), tmp_path / "run.h5")
    run = open_run(tmp_path / "run.h5")
    fields = {"invariant": "largest", "batch": "value", "trace": "value", "density": "weight"}
    assert all(np.isnan(run[group][field]).all() for group, field in fields.items())
