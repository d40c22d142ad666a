"""How far the inputs of a sigmoid net's units move from where they started."""

from collections.abc import Callable
from functools import partial

import numpy as np

from landscape.analysis import Comparison
from landscape.paper_figures.claims.textbook_statistics import SIGMOID, after_bn, before_bn, drift
from landscape.plotting import Script, Sheet, lines
from landscape.plotting.axes import step_axis
from landscape.results import Run, Table


def draw(sheet: Sheet, comparison: Comparison) -> None:
    if arms := comparison.select(having="normaliser_input", at_least=0):
        places = {"Before BN": before_bn, "After BN": after_bn}
    else:
        arms, places = comparison.select(having="activations", at_least=2), {"After BN": after_bn}
    rows = sheet.panels(1, 2 * len(places), height=1.9).reshape(2, -1)
    for axes, moment in zip(rows, ("mean", "deviation"), strict=True):
        for ax, (title, place) in zip(axes, places.items(), strict=True):
            ax.sharey(axes[0])
            lines(sheet, ax, arms, partial(_drift, place=place, moment=moment))
            step_axis(ax)
            ax.set_title(title)
        axes[0].set_ylabel(f"Drift of the {moment}")
    sheet.note(
        "Distance from step 0 on a fixed batch; mean over the last hidden layer's units. The plain "
        "net's values are those that enter its sigmoid."
    )


def _drift(run: Run, place: Callable[[Run], Table], moment: str) -> tuple[np.ndarray, np.ndarray]:
    return place(run).step, drift(place(run), moment)


FIGURE = Script(draw, SIGMOID, "The drift of a sigmoid net's activations", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
