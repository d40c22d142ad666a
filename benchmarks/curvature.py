"""Hessian-vector products, and the largest eigenvalue beside the two usual tools."""

import copy
import warnings
from collections.abc import Callable
from functools import partial

import hessian_eigenthings
import pyhessian
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.profiles import report_products
from benchmarks.timing import compare, report, seconds
from benchmarks.workload import Workload
from landscape.metrics import Sharpness
from landscape.probing import Probe, probe_at
from landscape.training.learner import Learner

Batch = tuple[Tensor, Tensor]
_TRAINING_STEPS = 200
_SEEDS = range(5)


def curvature(workload: Workload, budget: float) -> None:
    learner = workload.learner()
    for step in range(_TRAINING_STEPS):
        learner.update(step, learner.batches[step])
    _product(learner, budget)
    _eigenvalue(workload, learner)


def _probe(learner: Learner) -> Probe:
    return probe_at(learner.model, learner.loss, [learner.batches[0]])


def _product(learner: Learner, budget: float) -> None:
    probe, batch = _probe(learner), learner.batches[0]
    vector = {name: torch.randn_like(weight) for name, weight in probe.params.items()}
    model = copy.deepcopy(learner.model)

    def gradient() -> object:
        return torch.autograd.grad(learner.loss(model, batch), list(model.parameters()))

    outcome = compare(lambda: seconds(lambda: probe.hvp(vector)), lambda: seconds(gradient), budget)
    report("Hessian-vector product / our own gradient", outcome)


def _eigenvalue(workload: Workload, learner: Learner) -> None:
    """In eval mode, the only one that PyHessian has. Each peer gets its cheapest setting that is
    within 1% from every start tried, which it could not know without the answer."""
    textbook = workload.textbook(learner)
    model, batch = textbook.model.eval(), (textbook.inputs, textbook.labels)

    def ours(tol: float = 0.01) -> float:
        return float(Sharpness(tol=tol)(_probe(learner).in_mode("eval"))["largest"])

    truth = ours(tol=1e-4)
    report("Largest eigenvalue in eval mode: our error at tol=0.01", f"{ours() / truth - 1:+.2%}")
    defaults = [_pyhessian(1e-3, model, batch, seed) / truth - 1 for seed in _SEEDS]
    outcome = f"{_race(partial(_pyhessian, 1e-3, model, batch), ours)}"
    report("  PyHessian at its defaults / ours", outcome)
    report("    its largest error", f"{max(defaults, key=abs):+.2%}")
    report("    our products", Sharpness()(_probe(learner).in_mode("eval"))["products"])
    report_products("PyHessian", partial(_pyhessian, 1e-3, model, batch, 0))
    report_products("Ours", ours)
    peers = {
        "PyHessian": {f"tol={t}": partial(_pyhessian, t) for t in (1e-2, 1e-3, 1e-4)},
        "hessian-eigenthings": {
            f"max_iter={n}": partial(_eigenthings, n) for n in (4, 6, 8, 12, 20)
        },
    }
    for peer, settings in peers.items():
        for setting, solve in settings.items():
            if all(abs(solve(model, batch, seed) / truth - 1) < 0.01 for seed in _SEEDS):
                report(f"  {peer} ({setting}) / ours", _race(partial(solve, model, batch), ours))
                break
        else:
            report(f"  {peer}", "not within 1% from every start, at any setting tried")


def _race(peer: Callable[[int], float], ours: Callable[[], float]) -> object:
    seeds = iter(_SEEDS)
    return compare(
        lambda: seconds(lambda: peer(next(seeds))), lambda: seconds(ours), 0, warm_up=False
    )


def _pyhessian(tol: float, model: nn.Module, batch: Batch, seed: int) -> float:
    torch.manual_seed(seed)
    model.zero_grad()
    with warnings.catch_warnings(action="ignore"):  # about its backward(create_graph=True)
        hessian = pyhessian.hessian(model, cross_entropy, data=batch, cuda=batch[0].is_cuda)
    return hessian.eigenvalues(tol=tol)[0][0]


def _eigenthings(steps: int, model: nn.Module, batch: Batch, seed: int) -> float:
    loss = hessian_eigenthings.supervised_loss(cross_entropy)
    operator = hessian_eigenthings.HessianOperator(model, [batch], loss)
    result = hessian_eigenthings.lanczos(operator, k=1, max_iter=steps, which="LA", seed=seed)
    return float(result.eigenvalues[0])
