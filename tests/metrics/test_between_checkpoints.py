"""Lines and planes through checkpoints, against models that are loaded one by one."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from landscape import MetricError, measure
from landscape.metrics import Interpolation, PrincipalPlane
from tests.metrics.dense_hessian import MIDDLES, classify, make_problem


def trained(steps=5):
    case = make_problem(MIDDLES["batch_norm"], microbatches=2)
    optimizer, path = torch.optim.SGD(case.model.parameters(), 1), []
    for step in range(steps):
        optimizer.zero_grad()
        classify(case.model, case.batches[step % 2]).backward()
        optimizer.step()
        path.append(copy.deepcopy(case.model.state_dict()))
    return case, path


def loss_with(case, state, recompute):
    model = copy.deepcopy(case.model)
    model.load_state_dict(state, strict=False)
    if recompute:
        torch.optim.swa_utils.update_bn(case.batches, model)
    return np.mean([classify(model, batch).item() for batch in case.batches])


@pytest.mark.parametrize(("training", "recompute"), [(False, True), (False, False), (True, True)])
def test_the_line_between_two_checkpoints(training, recompute):
    case, (other, *_, own) = trained()
    case.model.train(training)[0].requires_grad_(False)  # a frozen layer differs too
    line = Interpolation(other, points=5, recompute=recompute)
    found = measure(case.model, classify, case.batches, {"line": line})["line"]
    states = ({n: (1 - a) * own[n] + a * other[n] for n in own} for a in found["alpha"])
    np.testing.assert_allclose(found["loss"], [loss_with(case, s, recompute) for s in states])
    assert found["recomputed"] == (recompute and not training)


def test_a_ragged_batch_counts_by_its_examples_in_the_statistics():
    model, x = nn.BatchNorm1d(1).eval(), torch.tensor([[0.0], [1], [2], [3], [8], [10]])
    chosen = {"line": Interpolation(model, points=3)}
    found = measure(model, lambda m, batch: m(batch).mean(), x.split(4), chosen)
    np.testing.assert_allclose(found["line"]["loss"], 0, atol=1e-6)


@pytest.mark.parametrize("form", ["model", "compiled", "file", "nested"])
def test_the_barrier_of_a_tilted_double_well(form, tmp_path):
    model, other = (nn.ParameterDict({"w": torch.tensor([w])}) for w in (-1.0, 1.0))
    torch.save(other.state_dict(), tmp_path / "file")
    torch.save({"epoch": 3, "model": other.state_dict()}, tmp_path / "nested")
    given = {"model": other, "compiled": {"_orig_mod.w": other["w"]}}.get(form, tmp_path / form)

    def wells(model, batch):
        return 3 * (model["w"] ** 2 - 1) ** 2 + 0.5 * model["w"]

    found = measure(model, wells, [None], {"line": Interpolation(given)})
    assert found["line"]["barrier"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("other", "message"),
    [(nn.Linear(3, 4), "lacks 0.weight"), (nn.Sequential(nn.Linear(3, 2)), r"\(2, 3\), not")],
)
def test_another_architecture_is_refused(other, message):
    model, batches = nn.Sequential(nn.Linear(3, 4)), [(torch.ones(1, 3), torch.tensor([0]))]
    with pytest.raises(MetricError, match=message):
        measure(model, classify, batches, {"line": Interpolation(other)})


def test_the_principal_plane_is_that_of_a_singular_value_decomposition():
    case, path = trained()
    case.model.eval()
    plane = PrincipalPlane(dict(zip(range(0, 50, 10), path, strict=True)), points=3)
    found = measure(case.model, classify, case.batches, {"plane": plane})["plane"]
    shapes = {name: parameter.shape for name, parameter in case.model.named_parameters()}
    rows = np.array([torch.cat([state[name].flatten() for name in shapes]) for state in path])
    _, sizes, axes = np.linalg.svd(centred := rows - rows.mean(0))
    axes = axes[:2] * -np.sign(axes[:2] @ centred[0])[:, None]

    def on_plane(*place):
        flat = torch.tensor(rows.mean(0) + place @ axes).split([s.numel() for s in shapes.values()])
        state = {name: part.view(shapes[name]) for name, part in zip(shapes, flat, strict=True)}
        return loss_with(case, state, recompute=True)

    places = centred @ axes.T
    np.testing.assert_allclose(np.c_[found["path_x"], found["path_y"]], places)
    np.testing.assert_allclose(found["explained"], sizes[:2] ** 2 / (sizes**2).sum())
    np.testing.assert_allclose(found["path_loss"], [loss_with(case, s, True) for s in path])
    np.testing.assert_allclose(found["plane_loss"], [on_plane(*place) for place in places])
    assert found["loss"][0, 2] == pytest.approx(on_plane(found["grid_x"][0], found["grid_y"][2]))
    assert list(found["checkpoint"]) == [0, 10, 20, 30, 40] and found["recomputed"]


def test_state_dicts_that_were_not_copied_are_pointed_out():
    case, _ = trained(0)
    plane = PrincipalPlane([case.model.state_dict() for _ in range(3)])
    with pytest.raises(MetricError, match="deepcopy"):
        measure(case.model, classify, case.batches, {"plane": plane})
