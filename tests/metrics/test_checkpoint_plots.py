"""`landscape.plot` draws the numbers measured."""

import copy

import numpy as np
import torch

import landscape
from landscape import metrics
from tests.metrics.dense_hessian import classify, problem


def test_a_paths_plot_draws_its_numbers():
    case = copy.deepcopy(problem("batch_norm"))
    optimizer, path = torch.optim.SGD(case.model.parameters(), lr=0.5), {}
    for step in range(4):
        path[step] = copy.deepcopy(case.model.state_dict())
        optimizer.zero_grad()
        classify(case.model, case.batches[0]).backward()
        optimizer.step()
    chosen = {"plane": metrics.PrincipalPlane(path, points=3)}
    plane = landscape.measure(case.model.eval(), classify, case.batches, chosen)["plane"]
    contours, losses, _ = landscape.plot(plane).subfigs[0].axes
    np.testing.assert_array_equal(contours.lines[0].get_xdata(), plane["path_x"])
    np.testing.assert_array_equal(losses.lines[1].get_ydata(), plane["plane_loss"])
    assert f"{plane['explained'].sum():.1%}" in contours.get_title()
    assert losses.get_title() == "Running statistics recomputed"


def test_any_metric_has_a_plot():
    case = problem("batch_norm")
    chosen = {
        "random": metrics.LossSurface(dimensions=1, points=3),
        "eigen": metrics.EigenSurface(points=3),
        "rank": metrics.StableRank(),
        "own $_$": lambda probe: {"matrix": torch.eye(3), "nothing": [np.nan], "one": 1.5},
    }
    result = landscape.measure(case.model, classify, case.batches, chosen)
    figure = landscape.plot(result)
    random, _, rank, own = figure.subfigs
    np.testing.assert_array_equal(random.axes[0].lines[0].get_ydata(), result["random"]["loss"])
    assert [tick.get_text() for tick in rank.axes[0].get_xticklabels()] == ["0", "3"]
    assert own.get_suptitle() == "own $_$, train mode"
    assert own.axes[2].texts[0].get_text() == "one = 1.5"
    assert figure._repr_png_().startswith(b"\x89PNG")
