"""The rule that picks an arm's best point of a grid, and the scores that it can go by."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from landscape.analysis.statistics import failure_to_learn
from landscape.errors import InputError
from landscape.results import Run

_CLOSE = 0.01  # of the best score
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Score:
    """What a tuning goes by: its `name`, and the function `of` a finished run that gives it."""

    name: str
    of: Callable[[Run], float]
    lower_is_better: bool = False

    def __call__(self, run: Run) -> float:
        """NaN for a run that diverged. The function never sees the test data's scores."""
        if run.status == "diverged":
            return math.nan
        blind = replace(run, tables={name: run[name] for name in run if name != "test"})
        try:
            return float(self.of(blind))
        except KeyError as error:
            raise InputError(
                f"the score {self.name} cannot be read: {error.args[0]}. (A tuning never sees the "
                "group 'test')"
            ) from None


def validation_score(field: str) -> Score:
    """The `accuracy` or the `loss` on the validation data, after the last step."""
    return Score(f"validation {field}", lambda run: run["validation"][field][-1], field == "loss")


@dataclass(frozen=True)
class Trial:
    """One point of an arm's grid: the tuned keys' `values`, and its `scores` by seed."""

    values: Mapping[str, Any]
    scores: Mapping[int, float]
    learned: bool = True
    """Whether every seed trained to more than chance."""

    @classmethod
    def of(cls, values: Mapping[str, Any], runs: Sequence[Run], score: Score) -> "Trial":
        """The trial whose seeds are these `runs`."""
        scores = {run.config["seed"]: score(run) for run in runs}
        return cls(values, scores, not any(map(failure_to_learn, runs)))

    @property
    def mean(self) -> float:
        """Over the seeds. It is not finite if any of them has no score."""
        return sum(self.scores.values()) / len(self.scores)

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items())


def best_trial(trials: Sequence[Trial], lower_is_better: bool = False) -> Trial | None:
    """Of the trials in which every seed has a score, the one with the best mean.

    An exact tie goes to the lower value.
    """
    usable = sorted((trial for trial in trials if math.isfinite(trial.mean)), key=_numbers)
    return (min if lower_is_better else max)(usable, key=lambda trial: trial.mean, default=None)


def doubts_about(best: Trial, trials: Sequence[Trial]) -> list[str]:
    """A sentence for each reason to distrust the choice of `best` among `trials`."""
    doubts = list(_ends_of_the_grid(best, trials))
    if rivals := [str(t) for t in trials if t is not best and _is_near_tie(best, t)]:
        doubts.append(f"a near tie with {' and '.join(rivals)}")
    if not best.learned:
        doubts.append("a seed stayed at chance even there")
    return doubts


def is_number(value: Any) -> bool:
    """Whether it has a place on an axis, as `true` has not."""
    return type(value) in (int, float)


def _numbers(trial: Trial) -> list[float]:
    return [value if is_number(value) else math.inf for value in trial.values.values()]


def _ends_of_the_grid(best: Trial, trials: Sequence[Trial]) -> Iterator[str]:
    for key, value in best.values.items():
        grid = [trial.values[key] for trial in trials if is_number(trial.values[key])]
        if is_number(value) and value != 0:  # nothing lies below a decay or a momentum of 0
            for end, limit in (("lower", min(grid)), ("upper", max(grid))):
                if value == limit:
                    yield f"{key} is at the {end} end of the grid, so the best may lie beyond"


def _is_near_tie(best: Trial, other: Trial) -> bool:
    """Whether the lead is within 1% of the score, or within two standard errors over seeds."""
    if not math.isfinite(other.mean):
        return False
    leads = [best.scores[seed] - other.scores[seed] for seed in best.scores.keys() & other.scores]
    error = float(np.std(leads, ddof=1)) / math.sqrt(len(leads)) if len(leads) > 1 else 0
    return abs(best.mean - other.mean) <= max(_CLOSE * abs(best.mean), _STANDARD_ERRORS * error)
