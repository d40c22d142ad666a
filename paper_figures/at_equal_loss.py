"""The gradient's change against the training loss, since BN is further along at every step."""

import numpy as np

from landscape.analysis import Comparison
from landscape.analysis.statistics import GRADIENT_CHANGE, loss_at
from landscape.paper_figures.claims.setups import BN, PLAIN, VGG
from landscape.plotting import Script, Sheet, curves, lines
from landscape.plotting.panels import note_probes
from landscape.results import Run


def against_loss(run: Run) -> tuple[np.ndarray, np.ndarray]:
    table = run[GRADIENT_CHANGE.group]
    loss = loss_at(run, table.step)
    return np.sort(loss), GRADIENT_CHANGE(table)[np.argsort(loss)]


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(PLAIN, BN, having=GRADIENT_CHANGE.group, at_least=2)
    by_step, by_loss = sheet.panels(1, 2, height=2.1, sharey=True)
    curves(sheet, by_step, arms, GRADIENT_CHANGE, "max ‖∇L − g‖", log=True)
    lines(sheet, by_loss, arms, against_loss, log=True, markers=True, pool=False)
    by_step.set_title("At equal step")
    by_loss.set(title="At equal loss", xlabel="Training loss, as a mean of 100 steps")
    by_loss.invert_xaxis()
    note_probes(sheet, arms, GRADIENT_CHANGE.group)


FIGURE = Script(draw, VGG, "Gradient change at equal training loss")

if __name__ == "__main__":
    FIGURE.main()
