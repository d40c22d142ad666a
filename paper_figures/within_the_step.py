"""The gradient's change over the step really taken, beside that over the paper's longer probes."""

from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.panels import note_probes

from landscape.analysis import Study
from landscape.analysis.paper import DLN, PAIRS, VGG
from landscape.analysis.statistics import GRADIENT_CHANGE, Series


def draw(sheet: Sheet, study: Study) -> None:

    arms = study.select(*PAIRS[study.setup], having=GRADIENT_CHANGE.group, at_least=2)
    taken, longest, angle = sheet.panels(1, 3, height=1.9)
    longest.sharey(taken)
    curves(
        sheet, taken, arms, Series(GRADIENT_CHANGE.group, "difference", at=1), "‖∇L − g‖", log=True
    )
    curves(sheet, longest, arms, GRADIENT_CHANGE, "‖∇L − g‖", log=True)
    curves(sheet, angle, arms, Series(GRADIENT_CHANGE.group, "cosine", at=1), "cos(∇L, g)")
    taken.set_title("Change at m = 1")
    longest.set_title("Largest change over all probes")
    angle.set(title="Direction at m = 1", ylim=(-1.05, 1.05))
    note_probes(sheet, arms, GRADIENT_CHANGE.group)


FIGURE = Script(draw, (VGG, DLN), "Gradient change within the step really taken")

if __name__ == "__main__":
    FIGURE.main()
