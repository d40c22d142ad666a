"""Would starting from the last measurement's eigenvector save Hessian-vector products?

python -m benchmarks.warm_start
"""

import math
import statistics
from collections import defaultdict
from dataclasses import replace

import numpy as np
from torch import Tensor

from benchmarks.timing import report
from benchmarks.workload import Workload
from landscape.metrics.curvature import as_operator
from landscape.probing.observing.watch import StepWatch
from landscape.probing.replay.tracked_model import TrackedModel
from landscape.spectra.extremes import Search
from landscape.spectra.operator import Operator, inner, length

_FIRST, _MEASUREMENTS = 100, 8
_TOL = _RISK = 0.01


def _products(operator: Operator, start: Tensor, risk: float = _RISK) -> int:
    started = replace(operator, place=lambda draw: start.clone())
    search = Search(started, np.random.default_rng(0), _TOL, risk, 200)
    search.ends(both=False)
    return search.products


def along_a_run(on_one_batch: bool, interval: int) -> None:
    print("On a fixed batch" if on_one_batch else "On each step's batch", f"at interval {interval}")
    learner, counts, overlaps, last = Workload().learner(), defaultdict(list), [], None
    tracked = TrackedModel(learner.model, learner.optimizer, learner.loss)
    for step in range(_FIRST + interval * _MEASUREMENTS + 1):
        if step >= _FIRST and step % interval == 0:
            batch = learner.batches[0 if on_one_batch else step]
            probe = StepWatch(tracked, step, [batch]).probe_before()
            operator, generator = as_operator(probe.hvp, probe.params), np.random.default_rng(step)
            (top,) = Search(operator, generator, 2 * _TOL, _RISK, 200).top_vectors(1)[1]
            if last is not None:
                drawn = operator.gaussian(generator)
                drawn /= length(drawn)
                overlaps.append(abs(inner(top, last)))
                counts["a random start"].append(_products(operator, drawn))
                # Half of the start's squared length is random, so half the share must be ruled out.
                mixed = _products(operator, drawn + last, _RISK / math.sqrt(2))
                counts["half the last vector, at the same risk"].append(mixed)
                counts["the last vector alone, at an unknown risk"].append(
                    _products(operator, last)
                )
            last = top
        learner.update(step, learner.batches[step])
    report("Overlap of one top eigenvector with the next", f"{statistics.mean(overlaps):.2f}")
    for start, products in counts.items():
        report(f"Products from {start}", f"{statistics.mean(products):.1f}")


if __name__ == "__main__":
    along_a_run(on_one_batch=False, interval=10)
    along_a_run(on_one_batch=True, interval=1)
