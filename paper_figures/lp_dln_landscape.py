"""Figure 13: a deep linear network's landscape under ℓp normalisers."""

from landscape.analysis import Study
from landscape.analysis.paper import DLN, lp_arms
from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscape_panels


def draw(sheet: Sheet, study: Study) -> None:

    landscape_panels(sheet, lp_arms(study))


FIGURE = Script(
    draw, DLN, "A deep linear network's landscape under ℓp normalisers", paper="Figure 13"
)

if __name__ == "__main__":
    FIGURE.main()
