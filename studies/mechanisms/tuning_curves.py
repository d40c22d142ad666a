"""Each arm's speed over the grid of learning rates."""

import math

from design import NETWORKS
from scores import speed

from landscape.analysis import Comparison, MissingRuns, Setup
from landscape.analysis.labels import arm_kind
from landscape.plotting import Script, Sheet, log_scale, points

_COLUMNS = 4


def draw(sheet: Sheet, comparison: Comparison) -> None:
    picks = (comparison.setup.arm(net.where(arm)) for net in NETWORKS for arm in net.arms)
    grids = [arms for pick in picks if (arms := comparison.matching(pick))]
    if not grids:
        raise MissingRuns("needs an arm of this study")
    sheet.legend = False
    rows = math.ceil(len(grids) / _COLUMNS)
    axes = sheet.panels(rows, _COLUMNS, height=1.45, sharey=True)
    for ax, arms in zip(axes, grids, strict=False):
        log_scale(ax, "x")
        rates = {arm: arm.config["optimizer.lr"] for arm in arms}
        points(sheet, ax, rates, speed, joined=True, worst="low")
        ax.set_title(f"{arms[0].config['model.name']}\n{arm_kind(arms[0])}", size=6.5)
        ax.set(xlabel="Learning rate", xlim=(min(rates.values()) / 2, max(rates.values()) * 2))
    axes[0].set_ylim(0, 1)
    for ax in axes[::_COLUMNS]:
        ax.set_ylabel("Training accuracy")
    for ax in axes[len(grids) :]:
        ax.remove()


FIGURE = Script(
    draw,
    Setup("Tuning", varies=("model", "norm", "optimizer", "schedule"), experiments=("tuning",)),
    "Training accuracy over the last fifth of the steps, at each learning rate",
)
