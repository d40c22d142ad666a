"""The manual's page on checkpoints runs, and `landscape.plot` draws the numbers measured."""

import re
from pathlib import Path

import numpy as np
import torch

import landscape
from landscape import metrics
from tests.metrics.dense_hessian import classify, problem

PAGE = Path(__file__).parents[2] / "docs" / "checkpoints.md"


def test_the_manuals_examples_run_and_draw_their_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert Path("result.png").exists() and Path("path.png").exists()
    plane = names["result"]["plane"]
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
