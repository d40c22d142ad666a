"""What the figures of usable learning rates share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from landscape.analysis import Arm
from landscape.analysis.arms import seed_of
from landscape.analysis.labels import arm_kind
from landscape.analysis.statistics import final_accuracy, largest_good_rate
from landscape.plotting import Sheet
from landscape.plotting.grids import against

_BAR: dict[str, Any] = {"color": "0.3", "lw": 0.6, "ls": "--"}


def accuracy_by_rate(sheet: Sheet, ax: Axes, arms: Sequence[Arm], trained: float) -> None:
    """With the accuracy that counts as `trained`, and each net's largest usable rate on top."""
    against(sheet, ax, arms, "optimizer.lr", final_accuracy, worst="low")
    ax.axhline(trained, **_BAR)
    sheet.key(f"{trained:.0%} accuracy", **_BAR)
    ax.set(xlabel="Learning rate", ylabel="Final training accuracy")
    grids = defaultdict(list)
    for arm in arms:
        grids[arm_kind(arm)].append(arm)
    for index, grid in enumerate(grids.values()):
        if np.isfinite(rate := _largest_usable(grid, trained)):
            colour, edge = sheet.look(sheet.leader(grid)).colour, ax.get_xaxis_transform()
            ax.plot(rate, 1.02 + 0.04 * index, "v", c=colour, ms=4, transform=edge, clip_on=False)
            sheet.key("Largest usable", color="0.3", marker="v", ls="", ms=4)
            sheet.note(
                f"Usable: {trained:.0%} or more, and within 0.05 of the net's best; the largest "
                "is a geometric mean over seeds."
            )


def _largest_usable(grid: Sequence[Arm], trained: float) -> float:
    """Over the seeds that have a run at every rate."""
    by_seed = defaultdict(list)
    for run in (run for arm in grid for run in arm.runs):
        by_seed[seed_of(run)].append(run)
    rates = [largest_good_rate(r, trained) for r in by_seed.values() if len(r) == len(grid)]
    return float(np.exp(np.mean(np.log(rates)))) if rates else np.nan
