"""Every metric through `measure` and a `Tracker`, against the passes that it makes.

The passes are counted, and priced as plain torch would run them: a forward pass, a backward pass,
and for a Hessian-vector product, two of each.
"""

import copy
import statistics
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from benchmarks.problems import Problem, classify, problem
from benchmarks.timing import report, seconds
from landscape import MetricError, Tracker, measure, metrics
from landscape.probing.curvature.hessian import DoubleBackward
from landscape.probing.numerics.conditions import Numerics

_SHORTENED: dict[str, dict[str, Any]] = {
    "AdaptiveSharpness": {"iterations": 4, "samples": 2},
    "CovariateShift": {"at_most": 4},
    "EigenSurface": {"points": 3, "dimensions": 1},
    "ExpectedBatchSharpness": {"samples": 2},
    "HessianDiagonal": {"samples": 6},
    "HessianTrace": {"samples": 6},
    "Interpolation": {"points": 5},
    "LossSurface": {"points": 3},
    "NoiseScale": {"samples": 4},
    "PrincipalPlane": {"points": 3},
    "SpectralDensity": {"nodes": 6, "samples": 1},
}


def every_metric(name: str, only: list[str] | None = None) -> None:
    net = problem(name)
    prices = _prices(net)
    print(f"{name}: time / the price of its passes, in measure and in a Tracker")
    for kind in only or metrics.__all__:
        metric, outcomes = _made(kind, net), []
        for way in (_in_measure, _in_a_tracker):
            try:
                with _counted() as counts, warnings.catch_warnings(action="ignore"):
                    taken = way(net, metric)
            except MetricError:
                outcomes.append("does not apply")
                continue
            price = sum(prices[each] * count for each, count in counts.items())
            outcomes.append(f"{taken / price:4.1f}× of {taken * 1e3:6,.0f} ms")
        report(f"  {kind}", "   ".join(outcomes))


def _made(kind: str, net: Problem) -> Any:
    def moved(by: float) -> dict[str, Any]:
        state = net.model.state_dict().items()
        return {k: v + by * v.sin() ** round(100 * by) if v.ndim else v for k, v in state}

    others: list[Any] = []
    if kind == "Interpolation":
        others = [moved(0.01)]
    elif kind == "PrincipalPlane":
        others = [[moved(by) for by in (0.01, 0.02, 0.03)]]
    made, settings = getattr(metrics, kind), _SHORTENED.get(kind, {})
    return made(*others, **settings, **{"max_products": 8} if hasattr(made, "risk") else {})


def _in_measure(net: Problem, metric: Any) -> float:
    optimizer = torch.optim.SGD(net.model.parameters(), 0.01)
    batches = (
        net.batches[:1] * getattr(metric, "samples", 1) if _compares(metric) else net.batches[:1]
    )
    return seconds(
        lambda: measure(net.model, classify, batches, {"m": metric}, optimizer, quiet=True)
    )


def _in_a_tracker(net: Problem, metric: Any) -> float:
    model, batch = copy.deepcopy(net.model), net.batches[0]
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step() -> None:
        optimizer.zero_grad()
        classify(model, batch).backward()
        optimizer.step()

    def measured_step() -> None:
        with tracker.step(batch):
            step()

    with tempfile.TemporaryDirectory() as folder:
        options: Any = {"path": Path(folder, "run.h5"), "data": [batch] * 4, "quiet": True}
        with Tracker(
            model, optimizer, classify, {"m": metric}, flush_seconds=600, **options
        ) as tracker:
            return seconds(measured_step) - seconds(step)


def _compares(metric: Any) -> bool:
    return isinstance(metric, metrics.NoiseScale | metrics.ExpectedBatchSharpness)


def _prices(net: Problem) -> dict[str, float]:
    def median(work: Callable[[], object]) -> float:
        return statistics.median(seconds(work) for _ in range(5))

    loss = partial(classify, net.model, net.batches[0])
    forward = median(loss)
    both = median(lambda: torch.autograd.grad(loss(), list(net.model.parameters())))
    # A product is counted as a backward pass too.
    return {"forward": forward, "backward": both - forward, "product": both + forward}


@contextmanager
def _counted() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()

    def counting(owner: type, name: str, kind: str) -> Any:
        method = getattr(owner, name)
        return mock.patch.object(
            owner, name, lambda *a, **k: counts.update([kind]) or method(*a, **k)
        )

    with (
        counting(Numerics, "forward", "forward"),
        counting(Numerics, "gradient", "backward"),
        counting(Numerics, "backward", "backward"),
        counting(DoubleBackward, "__call__", "product"),
    ):
        yield counts
