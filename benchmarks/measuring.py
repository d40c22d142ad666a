"""One measurement: four probe points, and the covariate shift of every layer."""

import multiprocessing
from dataclasses import replace

import numpy as np
import torch

from benchmarks.memory import peak_bytes
from benchmarks.profiles import UNCHECKED_FROM, report_products
from benchmarks.timing import WARM_UP, compare, report, seconds
from benchmarks.workload import Workload, tracking
from landscape import Tracker, open_run
from landscape.metrics import BetaSmoothness, CovariateShift, GradientPredictiveness, LossLandscape
from landscape.probing import Metric
from landscape.training.learner import Learner

MULTIPLES = (0.5, 1, 2, 4)
METRICS: dict[str, Metric] = {
    "loss": LossLandscape(MULTIPLES),
    "change": GradientPredictiveness(MULTIPLES),
    "ratio": BetaSmoothness(MULTIPLES),
    "shift": CovariateShift(),
}
_FIELDS = {"loss": "loss", "change": "difference", "ratio": "ratio", "shift": "difference"}


def measurement(workload: Workload, budget: float) -> None:
    """Each side's time is that of a measured step, less that of a plain one."""
    learner = workload.learner()
    textbook, batch = workload.textbook(learner), learner.batches[0]

    def baseline() -> float:
        return seconds(lambda: textbook.measured_step(MULTIPLES)) - seconds(textbook.step)

    with tracking(learner, METRICS) as tracker:
        for _ in range(WARM_UP):
            _measured_step(learner, tracker)

        def ours() -> float:
            measured = seconds(lambda: _measured_step(learner, tracker))
            return measured - seconds(lambda: learner.update(0, batch))

        outcome = compare(baseline, ours, budget, warm_up=workload.width < 64)
    report(f"Measurement, {workload}: baseline / ours", outcome)


def profile_of_measurement(workload: Workload) -> None:
    learner = workload.learner()
    textbook = workload.textbook(learner)
    report_products("A step and the baseline", lambda: textbook.measured_step(MULTIPLES))
    with tracking(learner, METRICS) as tracker:
        for _ in range(UNCHECKED_FROM):
            _measured_step(learner, tracker)
        report_products("A step and our measurement", lambda: _measured_step(learner, tracker))


def same_numbers(workload: Workload) -> None:
    """In float32, rounding flips a few ReLUs, so the strict check is made in float64."""
    strict = replace(workload, dtype=torch.float64, batch_size=8)
    for variant, tolerance in ((strict, 1e-9), (workload, 2e-2)):
        learner = variant.learner()
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            expected = variant.textbook(learner).measured_step(MULTIPLES)
        with tracking(learner, METRICS) as tracker:
            _measured_step(learner, tracker)
            tracker.close()
            run = open_run(tracker.path)
        pairs = [
            (run[name][field][0], expected[name].cpu().numpy()) for name, field in _FIELDS.items()
        ]
        error = max(np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs)
        report(f"Largest relative difference, {workload}, {variant.dtype}", f"{error:.0e}")
        if not error < tolerance:
            raise SystemExit("the toolkit and the baseline disagree")


def peak_memory(workload: Workload) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        ours, baseline = (fresh.apply(_peak_growth, (workload, side)) for side in (True, False))
    outcome = f"{ours / baseline:.2f}×; {ours / 2**20:,.0f} / {baseline / 2**20:,.0f} MiB"
    report(f"Peak memory of a measurement, {workload}: ours / baseline", outcome)


def _peak_growth(workload: Workload, ours: bool) -> int:
    """Above what the process holds with its libraries, data and model loaded."""
    learner = workload.learner()
    textbook = workload.textbook(learner)
    if not ours:
        return peak_bytes(lambda: textbook.measured_step(MULTIPLES))
    with tracking(learner, METRICS) as tracker:
        return peak_bytes(lambda: _measured_step(learner, tracker))


def _measured_step(learner: Learner, tracker: Tracker) -> None:
    batch = learner.batches[0]
    with tracker.step(batch):
        learner.update(0, batch)
