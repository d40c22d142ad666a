"""The set-ups, arms and statistics that the textbook claims and their figures share."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from landscape.analysis.claim import Noted
from landscape.analysis.comparisons import Setup
from landscape.analysis.statistics import (
    Series,
    budget,
    failure_to_learn,
    final_accuracy,
    final_test_accuracy,
    steps_to_accuracy,
)
from landscape.paper_figures.claims.tuning import FASTEST_RATES, TRAINED_MLP, TUNED
from landscape.results import Run, Table

SIGMOID = Setup("Sigmoid MLP", ("norm", "optimizer.lr"), ("sigmoid",))
LEARNING_RATE = Setup("MLP", ("norm", "optimizer.lr"), ("learning_rate",))
INIT_SCALE = Setup("MLP", ("norm", "model.init_scale"), ("init_scale",))
MLP = Setup("MLP", ("norm", "model.norm_at", "model.dropout", "model.dropout_at"), ("mlp",))
BATCH_NOISE = Setup("MLP", (*(MLP.varies or ()), "optimizer.lr"), ("batch_noise", "mlp"))
SMALL_BATCH = Setup(
    "Classifier", ("norm", "train.batch_size", "train.steps", "optimizer.lr"), ("small_batch",)
)
NORMALISERS = Setup("VGG", ("norm",), ("normalisers",))

BN = MLP.arm({"model.norm_at": "before", "model.dropout": 0}, norm="batch")
BN_AFTER = BN.but({"model.norm_at": "after"})
GHOSTS = {size: BN.but({"norm.size": size}, norm="ghost") for size in (32, 8)}
DROPOUT_HIDDEN = BN.but({"model.dropout": 0.5, "model.dropout_at": "hidden"})
DROPOUT_HEAD = DROPOUT_HIDDEN.but({"model.dropout_at": "head"})
WHOLE_BATCH = BATCH_NOISE.arm(BN.where)
GROUPS = {size: BATCH_NOISE.arm(ghost.where) for size, ghost in GHOSTS.items()}

TARGET_ACCURACY = TRAINED_MLP
OVERFIT_ACCURACY, OVERFIT_GAP = 0.99, 0.3
FEW_STEPS = 12
SATURATED = Series("saturation", "saturated", "mean")


def drift(table: Table, moment: str) -> np.ndarray:
    """How far each unit's `mean` or `deviation` is from its first value, averaged over units."""
    values = table["channel_mean"] if moment == "mean" else np.sqrt(table["channel_variance"])
    return np.abs(values - values[0]).mean(axis=(1, 2))


def after_bn(run: Run) -> Table:
    """The moments of what enters the last sigmoid, from whichever metric stored them."""
    return run["sigmoid_input" if "sigmoid_input" in run else "activations"]


def before_bn(run: Run) -> Table:
    return run["normaliser_input"]


def mean_drift(run: Run, moment: str, place: Callable[[Run], Table] = after_bn) -> float:
    return float(drift(place(run), moment).mean())


def drift_in_deviations(table: Table) -> np.ndarray:
    """The drift of each unit's mean ÷ its deviation at that step, which no rescaling changes."""
    means = table["channel_mean"]
    return (np.abs(means - means[0]) / np.sqrt(table["channel_variance"])).mean(axis=(1, 2))


def mean_input_drift_in_deviations(run: Run) -> float:
    return float(drift_in_deviations(before_bn(run)).mean())


def late_saturation(run: Run, layer: int) -> float:
    """One layer's saturated share, as a median over the second half."""
    name = str(run["saturation"]["layer"][layer])
    return Series("saturation", "saturated", at=name).median(run, start=0.5)


def worst_late_saturation(run: Run) -> float:
    """That of the most saturated layer."""
    layers = range(len(run["saturation"]["layer"]))
    return float(np.max([late_saturation(run, layer) for layer in layers]))


def steps_at_best_rate(runs: Sequence[Run]) -> float:
    """At the rate that another seed chose; where none was tuned, at this seed's own best."""
    config = runs[0].config
    if config["scale"] != TUNED:
        return fewest_steps(runs)
    rate = FASTEST_RATES[config["norm"]["name"]]
    for run in (run for run in runs if run.config["optimizer"]["lr"] == rate):
        return steps_to_accuracy(run, TARGET_ACCURACY)
    raise KeyError(f"the grid lacks the tuned learning rate, {rate:g}")


def fewest_steps(runs: Sequence[Run]) -> float:
    """To the target accuracy, at the rate that gets there first."""
    return min((steps_to_accuracy(run, TARGET_ACCURACY) for run in runs), key=_plain_first)


def accuracy_range(runs: Sequence[Run]) -> float:
    """The best test accuracy minus the worst."""
    if all(map(failure_to_learn, runs)):
        return Noted(math.nan, "learned in no run, so it has nothing to lose")
    scores = [final_test_accuracy(run) for run in runs]
    return _remarked(float(np.ptp(scores)) if len(runs) > 1 else math.nan, runs)


def small_batch_cost(runs: Sequence[Run]) -> float:
    """The test accuracy at the largest batch, minus the mean of those at the smaller ones."""
    ordered = sorted(runs, key=lambda run: run.config["train"]["batch_size"])
    if failure := failure_to_learn(ordered[-1]):
        return Noted(math.nan, f"{failure} at the largest batch, so it has nothing to lose")
    *small, largest = map(final_test_accuracy, ordered)
    return _remarked(largest - float(np.mean(small)) if small else math.nan, runs)


def accuracy_at_smallest_batch(runs: Sequence[Run]) -> float:
    return final_test_accuracy(min(runs, key=lambda run: run.config["train"]["batch_size"]))


def accuracy_at_largest_batch(runs: Sequence[Run]) -> float:
    return final_test_accuracy(max(runs, key=lambda run: run.config["train"]["batch_size"]))


def late_test_loss(run: Run) -> float:
    """The mean over the last fifth."""
    return _mean(run["test"]["loss"][run["test"].step >= 0.8 * budget(run)])


def generalisation_gap(run: Run) -> float:
    """Test loss − training loss over the last fifth. Both are in eval mode, since the groups'
    noise would raise a train-mode loss, and narrow the gap with no change in the net."""
    train = run["mode_gap"]
    return late_test_loss(run) - _mean(train["eval_loss"][train.step >= 0.8 * budget(run)])


def losses_if_overfitted(groups: Run, whole: Run) -> tuple[float, float]:
    """Both late test losses, provided that the net overfits with BN over the whole batch."""
    if final_accuracy(whole) >= OVERFIT_ACCURACY and generalisation_gap(whole) >= OVERFIT_GAP:
        return late_test_loss(groups), late_test_loss(whole)
    return late_test_loss(groups), Noted(math.nan, "does not overfit, so there is nothing to cure")


def gap(table: Table, field: str) -> np.ndarray:
    """A `ModeGap` loss minus the train-mode one."""
    return table[field].astype(float) - table["train_loss"]


def stale_gap(run: Run, shifted: bool, field: str = "eval_loss") -> float:
    """The mean gap over the first few steps; on shifted data, over the second half."""
    table = run["shifted_mode_gap" if shifted else "mode_gap"]
    first, last = (budget(run) / 2, math.inf) if shifted else (1, FEW_STEPS)
    followed = table.step < budget(run) - 1  # recomputing needs a next step
    return _mean(gap(table, field)[(table.step >= first) & (table.step <= last) & followed])


def share_left(run: Run, shifted: bool) -> float:
    """How much of the gap remains after recomputing the statistics."""
    before = stale_gap(run, shifted)
    return abs(stale_gap(run, shifted, "recomputed_loss") / before) if before else math.nan


def variance_ratio(run: Run) -> float:
    """The last BN's eval-mode input variance ÷ its running variance, over the second half."""
    last = str(run["variance_shift"]["layer"][-1])
    return Series("variance_shift", "eval_ratio", at=last).median(run, start=0.5)


def _mean(values: np.ndarray) -> float:
    return float(values.mean(dtype=float)) if len(values) else math.nan


def _plain_first(steps: float) -> tuple[float, bool]:
    return steps, isinstance(steps, Noted)


def _remarked(value: float, runs: Sequence[Run]) -> float:
    diverged = sum(run.status == "diverged" for run in runs)
    return Noted(value, f"{diverged} of its runs diverged, scoring chance") if diverged else value
