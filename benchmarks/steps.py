"""The cost of a training step, of noise, and of a tracker with nothing to do."""

import itertools
import statistics

from benchmarks.timing import Timed, compare, report, seconds
from benchmarks.workload import Workload, tracking
from landscape.metrics import BetaSmoothness
from landscape.training.learner import Learner


def training_step(workload: Workload, budget: float, compiled: bool = False) -> None:
    learner = workload.learner(compiled=compiled)
    textbook, ours = workload.textbook(learner), stepping(learner)
    if compiled:
        report("Compiling the step", f"{ours():.0f} s")
    work = "Compiled step" if compiled else "Training step"
    report(
        f"{work}, {workload}: baseline / ours",
        compare(lambda: seconds(textbook.step), ours, budget),
    )


def noisy_step(workload: Workload, budget: float) -> None:
    noisy, quiet = (stepping(workload.learner(noise=noise)) for noise in (True, False))
    report(f"Step, {workload}: with noise / without", compare(noisy, quiet, budget))


def idle_tracker(workload: Workload) -> None:
    """Timed around an empty block, as the difference of two whole steps would drown in noise."""
    learner = workload.learner()
    step = statistics.median(stepping(learner)() for _ in range(20))
    batch = learner.batches[0]
    row, count = learner.update(0, batch), 20_000
    with tracking(learner, {"beta": BetaSmoothness()}, every=10**9) as tracker:
        with tracker.step(batch):
            learner.update(0, batch)

        def idle_steps() -> None:
            for _ in range(count):
                with tracker.step(batch):
                    tracker.log("train", **row)

        cost = seconds(idle_steps) / count
    report("Tracker with nothing due, logging included", f"{cost / step:.2%}; {cost * 1e6:.0f} µs")


def stepping(learner: Learner) -> Timed:
    """Cutting the batch counts, although the baseline has its batch ready."""
    steps = itertools.count()
    return lambda: seconds(lambda: learner.update(step := next(steps), learner.batches[step]))
