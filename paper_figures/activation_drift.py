"""How far the inputs of a sigmoid net's units move from where they started."""

from functools import partial

import numpy as np

from landscape.analysis import Comparison
from landscape.paper_figures.claims.textbook_statistics import SIGMOID, drift
from landscape.plotting import Script, Sheet, lines
from landscape.plotting.axes import step_axis
from landscape.results import Run


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(having="activations", at_least=2)
    for ax, moment in zip(sheet.panels(1, 2, height=1.9), ("mean", "deviation"), strict=True):
        lines(sheet, ax, arms, partial(_drift, moment=moment))
        step_axis(ax)
        ax.set_ylabel(f"Drift of the {moment}")
    sheet.note(
        "Distance from step 0, for the input of each unit on a fixed batch; mean over units."
    )


def _drift(run: Run, moment: str) -> tuple[np.ndarray, np.ndarray]:
    return run["activations"].step, drift(run["activations"], moment)


FIGURE = Script(draw, SIGMOID, "The drift of a sigmoid net's activations")

if __name__ == "__main__":
    FIGURE.main()
