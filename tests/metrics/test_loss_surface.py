import copy

import pytest
import torch
from pytest import approx
from torch import nn
from torch.testing import assert_close

from landscape.metrics import LossSurface
from tests.metrics.dense_hessian import DRAWS, MIDDLES, classify, make_problem, probe_of, problem


def test_the_surface_is_the_loss_of_a_moved_copy():
    net, metric = problem("dropout"), LossSurface(points=3, extent=0.5)
    (u, v), surface = metric.directions(net.probe()), metric(net.probe())["loss"]
    assert surface.axes == {"x": [-0.5, 0, 0.5], "y": [-0.5, 0, 0.5]}
    for (i, x), (j, y) in [((0, -0.5), (2, 0.5)), ((1, 0), (1, 0)), ((2, 0.5), (1, 0))]:
        model = copy.deepcopy(net.model)
        for name in u:
            model.get_parameter(name).data += x * u[name] + y * v[name]
        torch.manual_seed(DRAWS)
        assert float(surface.values[i, j]) == approx(classify(model, net.batches[0]).item())


def test_each_filter_of_a_direction_has_the_norm_of_the_weights_filter():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ConvTranspose2d(4, 6, 2, groups=2))
    model[0].weight.data[1] = 0
    u, v = LossSurface().directions(probe_of(model, [None]))

    def transposed_filters(weight):
        return torch.stack([weight[2 * (k // 3) :][:2, k % 3].norm() for k in range(6)])

    assert_close(u["0.weight"].flatten(1).norm(dim=1), model[0].weight.flatten(1).norm(dim=1))
    assert_close(transposed_filters(u["1.weight"]), transposed_filters(model[1].weight))
    assert not torch.equal(u["0.weight"], v["0.weight"])


@pytest.mark.parametrize(
    ("settings", "moved"),
    [({}, set()), ({"gains": "moved"}, {"1.weight"}), ({"biases": "moved"}, {"0.bias", "1.bias"})],
)
def test_biases_and_gains_move_only_on_request(settings, moved):
    model = nn.Sequential(nn.Conv1d(2, 4, 1), nn.LayerNorm([4, 3]))  # its γ is a matrix
    (u,) = LossSurface(1, **settings).directions(probe_of(model, [None]))
    assert set(u) == {"0.weight"} | moved
    assert all(torch.equal(u[name].abs(), model.get_parameter(name).abs()) for name in moved)


def test_zero_biases_give_no_nan():
    net = make_problem(MIDDLES["batch_norm"])
    net.model[0].bias.data.zero_()
    assert LossSurface(1, 3, biases="moved")(net.probe())["loss"].values.isfinite().all()


def test_rescaling_the_filters_before_bn_leaves_the_surface():
    net = make_problem(lambda: [nn.BatchNorm1d(4, eps=1e-14)])
    before = LossSurface(points=3)(net.probe())["loss"].values
    net.model[0].weight.data *= torch.tensor([[0.1], [1], [3], [20]])
    assert_close(LossSurface(points=3)(net.probe())["loss"].values, before)
    assert before.std() > 0.01
