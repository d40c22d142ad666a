"""Controls that Santurkar et al. lack."""

import math
from functools import partial

import numpy as np

from landscape.analysis import Claim, Joint, Noted, Test, level, ratio
from landscape.analysis.paper import BN, DLN, PAIRS, PLAIN, VGG
from landscape.analysis.statistics import GRADIENT_CHANGE, Series, loss_at
from landscape.results import Run

_MATCHED_LOSSES = 20


def beta_times_lr(run: Run) -> float:
    """lr × the ratio at m = 1, as a median over the second half."""
    median = Series("beta_smoothness", "ratio", at=1).median(run, start=0.5)
    return run.config["optimizer"]["lr"] * median


def change_at_equal_loss(*runs: Run) -> tuple[float, float]:
    """Each run's median gradient change over 20 evenly spaced losses that both pass through."""
    tables = [run[GRADIENT_CHANGE.group] for run in runs]
    losses = [loss_at(run, table.step) for run, table in zip(runs, tables, strict=True)]
    low, high = max(loss.min() for loss in losses), min(loss.max() for loss in losses)
    if not low < high:
        return Noted(math.nan, "shares no range of losses with the other run"), math.nan
    grid = np.linspace(low, high, _MATCHED_LOSSES)
    first, second = (
        float(np.median(np.interp(grid, np.sort(loss), GRADIENT_CHANGE(table)[np.argsort(loss)])))
        for loss, table in zip(losses, tables, strict=True)
    )
    return first, second


def sharpness(run: Run, group: str) -> float:
    median = Series(group, "largest").median(run)
    converged = run[group]["converged"]
    if converged.all():
        return median
    return Noted(median, f"has {np.sum(converged == 0)} of {len(converged)} values unconverged")


def rescaling_change(run: Run, field: str) -> float:
    """|rescaled ÷ original − 1| at the last step."""
    table = run["rescaling"]
    return float(abs(table[f"rescaled_{field}"][-1] / table[field][-1] - 1))


CLAIMS = [
    Claim(
        "C1",
        "With and without BN, β settles near 2/lr",
        [
            Test(
                f"lr × β at m = 1 over the second half, {name} at lr {lr:g}",
                level(beta_times_lr, arm.but(lr=lr)),
                above=1.5,
                below=2.5,
                paper=paper and f"{paper} (largest over m)",
            )
            for setup, lr, papers in [
                (VGG, 0.1, ("1.995", "2.001")),
                (VGG, 0.01, (None, None)),
                (DLN, 1e-6, ("2.012", "2.006")),
            ]
            for name, arm, paper in zip(("BN", "plain"), PAIRS[setup], papers, strict=True)
        ],
        figures=["edge_of_stability"],
    ),
    Claim(
        "C2",
        "BN's advantage remains within the step really taken",
        [
            Test(
                "Gradient change at m = 1, BN ÷ plain",
                ratio(Series("gradient_predictiveness", "difference", at=1).median, *pair),
                below=1,
            )
            for pair in PAIRS.values()
        ],
        figures=["within_the_step", "probe_length"],
    ),
    Claim(
        "C3",
        "BN's advantage remains at equal training loss, not equal step",
        [
            Test(
                "Largest gradient change at equal loss, BN ÷ plain",
                ratio(Joint(change_at_equal_loss), BN, PLAIN),
                below=1,
            )
        ],
        figures=["at_equal_loss"],
    ),
    Claim(
        "C4",
        "BN lowers sharpness",
        [
            Test(
                f"Sharpness in {mode} mode, BN ÷ plain",
                ratio(partial(sharpness, group=group), BN, PLAIN),
                below=1,
            )
            for mode, group in {"train": "sharpness", "eval": "sharpness_eval"}.items()
        ],
        figures=["sharpness_by_mode"],
    ),
    Claim(
        "C5",
        "With BN, sharpness is no property of the function",
        [
            Test(
                "Relative change of the final loss, weights before each BN × 4",
                level(partial(rescaling_change, field="loss"), BN),
                below=0.001,
            ),
            Test(
                "Relative change of sharpness, weights before each BN × 4",
                level(partial(rescaling_change, field="sharpness"), BN),
                above=0.1,
            ),
        ],
        figures=["rescaled_weights"],
    ),
]
