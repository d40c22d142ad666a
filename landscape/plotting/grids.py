"""One number per run, against a setting that was swept."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

from matplotlib.axes import Axes

from landscape.analysis import Arm
from landscape.analysis.labels import arm_kind
from landscape.analysis.statistics import failure_to_learn
from landscape.plotting.axes import log_scale
from landscape.plotting.marks import points
from landscape.plotting.sheet import Sheet
from landscape.results import Run

_APART = 0.025  # of the axis


def against(
    sheet: Sheet,
    ax: Axes,
    arms: Sequence[Arm],
    key: str,
    statistic: Callable[[Run], float],
    *,
    log: bool = False,
    worst: Literal["low", "high"] | None = None,
) -> None:
    """A line for each kind of arm, over the values of the config's `key`, on a log axis.

    The kinds stand slightly apart, so that no interval hides another. `worst` is that of `points`.
    """
    kinds: dict[str, dict[Arm, float]] = defaultdict(dict)
    for arm in sorted(arms, key=lambda arm: arm.config[key]):
        kinds[arm_kind(arm)][arm] = arm.config[key]
    log_scale(ax, "x")
    values = sorted({arm.config[key] for arm in arms})
    apart = (values[-1] / values[0]) ** _APART
    for index, places in enumerate(kinds.values()):
        shifted = {arm: x * apart ** (index - (len(kinds) - 1) / 2) for arm, x in places.items()}
        points(sheet, ax, shifted, statistic, log=log, joined=True, worst=worst)
    ticks = values[:: 1 + len(values) // 7]
    ax.set_xticks(ticks, [f"{value:g}" for value in ticks])
    ax.set_xlim(values[0] / 1.4, values[-1] * 1.4)


def side_by_side(
    sheet: Sheet,
    ax: Axes,
    named: dict[Arm, str],
    statistic: Callable[[Run], float],
    *,
    log: bool = False,
) -> None:
    """A named place on the x axis for each arm."""
    points(sheet, ax, {arm: place for place, arm in enumerate(named)}, statistic, log=log)
    ax.set_xticks(range(len(named)), list(named.values()))
    ax.set_xlim(-0.6, len(named) - 0.4)


def if_it_learned(statistic: Callable[[Run], float]) -> Callable[[Run], float]:
    """Leaves out a run that diverged or stayed at chance, since a dead net is perfectly smooth."""

    def guarded(run: Run) -> float:
        if failure := failure_to_learn(run):
            raise KeyError(failure)
        return statistic(run)

    return guarded
