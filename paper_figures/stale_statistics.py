"""The gap between eval and train mode, before and after recomputing the running statistics."""

from functools import partial

import numpy as np

from landscape.analysis import Comparison
from landscape.paper_figures.claims.textbook_statistics import BN, FEW_STEPS, MLP, gap
from landscape.plotting import Script, Sheet, lines
from landscape.plotting.axes import step_axis
from landscape.results import Run


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(BN, having="mode_gap")
    axes = sheet.panels(2, 2, height=1.6, sharex="row", sharey="row").reshape(2, 2)
    rows = [
        ("mode_gap", 8 * FEW_STEPS, "First steps"),
        ("shifted_mode_gap", np.inf, "Shifted data"),
    ]
    for pair, (group, last, when) in zip(axes, rows, strict=True):
        for ax, (field, statistics) in zip(pair, _STATISTICS.items(), strict=True):
            lines(sheet, ax, arms, partial(_gap, group=group, field=field, last=last))
            ax.axhline(0, color="black", lw=0.6)
            ax.set_title(f"{when}, {statistics}")
            step_axis(ax)
        pair[0].set_ylabel("Eval − train loss")
    sheet.note("Statistics are recomputed from the next step's batch.")


_STATISTICS = {"eval_loss": "running statistics", "recomputed_loss": "recomputed"}


def _gap(run: Run, group: str, field: str, last: float) -> tuple[np.ndarray, np.ndarray]:
    table = run[group].select(run[group].step <= last)
    return table.step, gap(table, field)


FIGURE = Script(draw, MLP, "Stale running statistics", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
