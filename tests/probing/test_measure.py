"""`landscape.measure`, against one big batch and a dense Hessian."""

import copy
import random
import time
import weakref
from collections import namedtuple

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import landscape
from landscape import Measure, MetricError, MismatchWarning, Tracker, measure, metrics, open_run
from landscape.errors import InputError
from landscape.metrics import Sharpness
from landscape.probing.placement.vectors import flatten, unflatten
from landscape.probing.recording import progress
from tests.metrics.dense_hessian import MIDDLES, Problem, classify, make_problem
from tests.probing.cases import log_of_calls


def whole(count=23):
    problem = make_problem(MIDDLES["plain"])
    return Problem(problem.model, [(torch.randn(count, 3).double(), torch.randint(3, (count,)))])


def cut(batch, size):
    return list(zip(*(part.split(size) for part in batch), strict=True))


def numbers(probe):
    ones = unflatten(torch.ones_like(flatten(probe.params)), probe.params)
    first, second = (flatten(probe.hvp(ones)) for _ in range(2))
    return {"loss": probe.loss, "grad": flatten(probe.grad), "first": first, "second": second}


@pytest.mark.parametrize("kind", ["list", "loader", "generator"])
def test_ragged_batches_give_the_whole_datas_numbers(kind):
    problem = whole()
    (batch,) = problem.batches
    batches = {
        "list": cut(batch, 10),
        "loader": DataLoader(TensorDataset(*batch), 10, shuffle=True),
        "generator": (namedtuple("Local", "x y")(*part) for part in cut(batch, 10)),
    }[kind]
    chosen = {"numbers": numbers, "sharpness": Sharpness(top=2, tol=1e-6)}
    result = measure(problem.model, classify, batches, chosen)
    assert result["numbers"]["loss"] == pytest.approx(classify(problem.model, batch).item())
    np.testing.assert_allclose(result["numbers"]["grad"], problem.gradient(problem.weights))
    np.testing.assert_allclose(result["sharpness"]["top"], problem.eigenvalues[:-3:-1], 1e-6)
    assert isinstance(largest := result["sharpness"]["largest"], np.ndarray) and largest.shape == ()
    assert list(result["sharpness"]["rank"]) == [1, 2]


def test_weight_says_how_much_a_batch_counts():
    problem = whole()
    ((x, y),) = problem.batches
    y[:7] = -100
    chosen = {"loss": lambda probe: probe.loss}
    result = measure(
        problem.model, classify, cut((x, y), 10), chosen, weight=lambda b: (b[1] >= 0).sum()
    )
    assert result["loss"]["value"] == pytest.approx(classify(problem.model, (x, y)).item())


@pytest.mark.parametrize("middle", ["dropout", "attention_dropout"])
def test_products_built_batch_by_batch_have_the_losss_own_draws(middle):
    problem = make_problem(MIDDLES[middle], microbatches=3)
    expected = problem.product(torch.ones_like(problem.weights))
    torch.manual_seed(7)
    found = measure(problem.model, classify, problem.batches, {"n": numbers})["n"]
    np.testing.assert_allclose(found["first"], expected, atol=1e-7)


def test_a_loader_that_augments_from_any_source_is_held_still():
    problem, entropy = whole(), random.SystemRandom()

    def augment(examples):
        x, y = torch.utils.data.default_collate(examples)
        return x + entropy.random(), y

    loader = DataLoader(TensorDataset(*problem.batches[0]), 8, shuffle=True, collate_fn=augment)
    found = measure(problem.model, classify, loader, {"n": numbers})["n"]
    np.testing.assert_array_equal(found["first"], found["second"])


def test_neither_batches_nor_graphs_pile_up(monkeypatch):
    monkeypatch.setattr("landscape.probing.curvature.hessian.free_bytes", lambda device: 0)
    model, seen, most = whole().model, log_of_calls(), log_of_calls()

    def loss_fn(model, batch):
        most.append(sum(each() is not None for each in seen))
        seen.append(weakref.ref(batch[0]))  # which the graph holds
        return classify(model, batch)

    def loader():
        for _ in range(12):
            seen.append(weakref.ref(x := torch.randn(4, 3).double()))
            yield x, torch.randint(3, (4,))

    measure(model, loss_fn, loader(), {"n": numbers})
    assert len(seen) > 48 and max(most) <= 2


def test_everything_is_left_as_it_was():
    problem = make_problem(MIDDLES["dropout"])
    model, generator = problem.model, torch.Generator().manual_seed(1)
    optimizer = torch.optim.Adam(model.parameters())
    classify(model, problem.batches[0]).backward()
    optimizer.step()
    loader = DataLoader(TensorDataset(*problem.batches[0]), 6, shuffle=True, generator=generator)

    def everything():
        grads = [parameter.grad for parameter in model.parameters()]
        draws = [torch.get_rng_state(), generator.get_state()]
        return copy.deepcopy([model.state_dict(), optimizer.state_dict()["state"], grads, draws])

    before = everything()
    chosen = {"own": metrics.Stability(), "eval": Measure(Sharpness(), mode="eval")}
    with torch.no_grad():
        result = measure(model, classify, loader, chosen, optimizer)
    torch.testing.assert_close(everything(), before, rtol=0, atol=0)
    assert model.training and result.mode == result["own"].attrs["mode"] == "train"
    assert "eval (eval mode): largest=" in repr(result)


OLDER = """ActivationStats BatchDependence BatchSharpness BetaSmoothness CovariateShift
GradientPredictiveness HessianTrace InvariantSharpness LayerScales LossLandscape LossSurface ModeGap
Rescaling Saturation Sharpness SpectralDensity Stability VarianceShift"""


def test_each_metric_gives_what_a_tracker_stores_for_that_step(tmp_path):
    problem = make_problem(MIDDLES["dropout"], microbatches=2)
    model, batches = problem.model, problem.batches
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    classify(model, batches[0]).backward()
    optimizer.step()
    optimizer.zero_grad()
    small = {"LossSurface": {"points": 3}, "SpectralDensity": {"nodes": 4}}
    chosen = {name: getattr(metrics, name)(**small.get(name, {})) for name in OLDER.split()}
    result = measure(model, classify, batches, chosen, optimizer)
    with Tracker(model, optimizer, classify, chosen, path=tmp_path / "run.h5") as tracker:  # noqa: SIM117
        with tracker.step(*batches):
            (sum(classify(model, batch) for batch in batches) / 2).backward()
            optimizer.step()
    for name, table in open_run(tmp_path / "run.h5").items():
        assert set(result[name]) == set(table) - {"step"}
        for field, values in table.fields.items():
            np.testing.assert_allclose(result[name][field], values[0], 1e-5, 1e-7, err_msg=name)


@pytest.mark.parametrize("name", ["Stability", "BetaSmoothness", "CovariateShift", "LayerScales"])
def test_a_metric_that_reads_the_optimiser_says_so(name):
    problem = whole()
    with pytest.raises(MetricError, match=r"'mine'.*needs an optimiser: pass optimizer="):
        measure(problem.model, classify, problem.batches, {"mine": getattr(metrics, name)()})


def test_state_must_be_declared():
    problem, calls = whole(), [0]

    def loss_fn(model, batch):
        calls[0] += 1
        return calls[0] * classify(model, batch)

    with pytest.raises(InputError, match="state="):
        measure(problem.model, loss_fn, problem.batches, {"s": Sharpness()})
    calls[0] = 0
    result = measure(problem.model, loss_fn, problem.batches, {"s": Sharpness()}, state=[calls])
    assert result["s"]["largest"] == pytest.approx(problem.eigenvalues[-1], rel=0.01)
    assert calls == [0]


def test_a_wrong_second_derivative_is_reported():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.slope = 3 * x**2
            return x**3

        @staticmethod
        def backward(context, grad):
            return grad * context.slope

    problem = whole()
    batches = cut(problem.batches[0], 12)
    with pytest.warns(MismatchWarning, match="Cube"):
        result = measure(
            problem.model,
            lambda m, b: Cube.apply(m(b[0])).mean(),
            batches,
            {"s": Sharpness(method="exact")},
        )
    assert "Cube" in result.warnings[0] and "Cube" in repr(result)


X = torch.ones(4, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batches": []}, "no batches"),
        ({"batches": X}, r"pass \[batch\]"),
        ({"batches": {"x": X}}, r"pass \[batch\]"),
        ({"weight": lambda batch: batch[0]}, "batch 0 has the weight tensor"),
        ({"weight": lambda batch: 0}, "every batch has the weight 0"),
        ({"model": nn.Linear(2, 1).requires_grad_(False)}, "requires_grad"),
        ({"loss_fn": lambda model, batch: model(batch[0]).sum().detach()}, "does not depend"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"model": nn.Linear(2, 1), "batches": [(X,)] * 2, "metrics": {"s": Sharpness()}}
    arguments["loss_fn"] = lambda model, batch: model(batch[0]).square().mean()
    with pytest.raises(InputError, match=message):
        landscape.measure(**arguments | changes)


@pytest.mark.parametrize("quiet", [False, True])
def test_long_work_shows_its_progress(quiet, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.01)
    problem, written = whole(), [""]

    def slow(probe):
        probe.loss_at({})
        for _ in range(5 if quiet else 1000):
            time.sleep(0.01)
            written[0] += capsys.readouterr().err
            if "slow, pass 1, batch 3 of 3" in written[0]:
                return True
        return False

    result = measure(
        problem.model, classify, cut(problem.batches[0], 10), {"slow": slow}, quiet=quiet
    )
    assert result["slow"]["value"] != quiet and bool(written[0]) != quiet
