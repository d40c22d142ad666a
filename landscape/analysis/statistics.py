"""One number from one run: what claims are made of."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from landscape.analysis.claim import Noted
from landscape.results import Run, Table

FINAL_STEPS = 100
LEFT_OUT = "steps that failed a check are left out"
_CHANCE_MARGIN = 0.05


def budget(run: Run) -> int:
    """The steps that the run was to take."""
    return run.config["train"]["steps"]


def chance(run: Run) -> float:
    """The accuracy of guessing on the run's data; NaN if it has none."""
    known = (run.provenance.get("data") or {}).get("chance")
    return math.nan if known is None else known


def final_accuracy(run: Run) -> float:
    """The mean training accuracy of the last 100 steps. A diverged run scores chance."""
    accuracy = _final(run["train"], "accuracy")
    if run.status == "diverged":
        return Noted(chance(run), "diverged, and scores chance")
    return accuracy


def final_test_accuracy(run: Run) -> float:
    """The test accuracy after the last step. A diverged run scores chance."""
    if run.status == "diverged":
        return final_accuracy(run)
    return float(run["test"]["accuracy"][-1])


def final_validation_accuracy(run: Run) -> float:
    """As `final_test_accuracy`, on the data's validation split."""
    accuracy = float(run["validation"]["accuracy"][-1])
    return final_accuracy(run) if run.status == "diverged" else accuracy


def final_loss(run: Run) -> float:
    """The mean training loss of the last 100 steps. A diverged run scores infinity."""
    loss = _final(run["train"], "loss")
    if run.status == "diverged":
        return Noted(math.inf, "diverged")
    return loss


@np.errstate(invalid="ignore")
def _final(table: Table, field: str) -> float:
    """A loop need not log every step."""
    values = table[field]
    return float(values[table["step"] > table["step"][-1] - FINAL_STEPS].mean(dtype=float))


def steps_to_accuracy(run: Run, target: float) -> float:
    """The steps until the mean training accuracy of the last 100 first reaches `target`.

    A run that diverges, or never gets there, scores its step budget.
    """
    steps, accuracy = run["train"].step, run["train"]["accuracy"].astype(float)
    if run.status == "diverged":
        return Noted(budget(run), "diverged, and scores the step budget")
    starts = np.searchsorted(steps, steps - FINAL_STEPS, side="right")
    means = _window_means(accuracy, starts, np.arange(len(steps)) + 1)
    is_whole = steps >= min(steps[0] + FINAL_STEPS - 1, steps[-1])
    reached = steps[is_whole & (means >= target - 1e-12)]  # a run must reach its own final mean
    if not len(reached):
        return Noted(budget(run), "never reached the target, and scores the step budget")
    return float(reached[0] + 1)


def failure_to_learn(run: Run) -> str | None:
    """`diverged`, `stayed at chance`, or None for a run that learned.

    At chance is a final accuracy within 0.05 of it; without an accuracy, a loss that fell by
    under 5%.
    """
    if run.status == "diverged":
        return "diverged"
    if "train" not in run:
        return None
    train = run["train"]
    if "accuracy" in train and not math.isnan(chance(run)):
        stuck = final_accuracy(run) < chance(run) + _CHANCE_MARGIN
    elif "loss" in train:
        first = train["loss"][0]
        stuck = first - final_loss(run) < _CHANCE_MARGIN * abs(first)
    else:
        return None
    return "stayed at chance" if stuck else None


@dataclass(frozen=True)
class Series:
    """One number per measured step: a field, with its other axes reduced.

    `Series("beta_smoothness", "ratio", at=1)` takes the label 1 of the field's only other axis,
    and `reduce="max"`, `"mean"` or `"ptp"` (highest − lowest) reduces over all other axes.
    """

    group: str
    field: str
    reduce: str | None = None
    at: float | str | None = None

    def __call__(self, table: Table) -> np.ndarray:
        values = table[self.field].astype(float)
        if self.at is not None:
            (axis,) = table.axes[self.field]
            labels = table[axis].tolist()
            if self.at not in labels:
                raise KeyError(f"{self.group} was not measured at {axis} {self.at}")
            return values[:, labels.index(self.at)]
        if self.reduce is None:
            return values
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # NaN is a value
            return getattr(np, self.reduce)(values, axis=tuple(range(1, values.ndim)))

    def median(self, run: Run, start: float = 0, stop: float = math.inf) -> float:
        """The median over the run, or between two fractions of its step budget.

        Steps at which the field failed a check are left out.
        """
        table = run[self.group]
        if (start, stop) != (0, math.inf):
            table = table.select(
                (table.step >= start * budget(run)) & (table.step < stop * budget(run))
            )
        withheld = table.withheld(self.field)
        if withheld.any() and not withheld.all():
            median = float(np.median(self(table.select(~withheld))))
            return Noted(median, LEFT_OUT)
        return float(np.median(values)) if len(values := self(table)) else math.nan


BAND_WIDTH = Series("loss_landscape", "loss", "ptp")
GRADIENT_CHANGE = Series("gradient_predictiveness", "difference", "max")
BETA = Series("beta_smoothness", "beta")
SMOOTHNESS = {"Band width": BAND_WIDTH, "Largest gradient change": GRADIENT_CHANGE, "β": BETA}


def centred_mean(values: np.ndarray, window: int) -> np.ndarray:
    """A running mean over rows whose window narrows towards both ends, so that it never lags."""
    index = np.arange(len(values))
    reach = np.minimum(window // 2, np.minimum(index, index[::-1]))
    return _window_means(values, index - reach, index + reach + 1)


def _window_means(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    # Summed window by window: with a cumulative sum, one huge value would spoil all later ones.
    padded = np.concatenate([values, np.zeros_like(values[:1])], dtype=float)
    bounds = np.stack([starts, stops], axis=1).ravel()
    with np.errstate(invalid="ignore", over="ignore"):
        return (np.add.reduceat(padded, bounds)[::2].T / (stops - starts)).T


def loss_at(run: Run, steps: np.ndarray) -> np.ndarray:
    """The training loss around these steps, as a centred mean of about 100 steps."""
    train = run["train"]
    interval = int(np.median(np.diff(train.step))) if len(train.step) > 1 else 1
    return np.interp(steps, train.step, centred_mean(train["loss"], FINAL_STEPS // interval))


def largest_usable_rate(runs: Sequence[Run]) -> float:
    """The largest rate at which the net neither diverges nor ends within 0.05 of chance."""
    usable = {run.config["optimizer"]["lr"]: not failure_to_learn(run) for run in runs}
    if not any(usable.values()):
        return Noted(math.nan, "learned at no rate of the grid")
    largest = max(rate for rate in usable if usable[rate])
    return Noted(largest, "learned at the grid's top rate") if largest == max(usable) else largest


def largest_good_rate(runs: Sequence[Run], at_least: float = 0) -> float:
    """The largest rate whose final accuracy is within 0.05 of the best of any, and `at_least`."""
    scores = {
        r.config["optimizer"]["lr"]: final_accuracy(r) for r in runs if not failure_to_learn(r)
    }
    if not scores:
        return Noted(math.nan, "learned at no rate of the grid")
    bar = max(at_least, max(scores.values()) - 0.05)
    if not (good := [rate for rate, score in scores.items() if score >= bar]):
        return Noted(math.nan, f"reached {at_least:.0%} accuracy at no rate of the grid")
    if max(good) == max(run.config["optimizer"]["lr"] for run in runs):
        return Noted(max(good), "trained at the grid's top rate")
    return max(good)


def best_accuracy(runs: Sequence[Run]) -> float:
    """The highest final training accuracy over a grid."""
    return max(map(final_accuracy, runs))
