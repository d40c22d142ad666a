"""Figure 12: a VGG's landscape under ℓp normalisers."""

from landscape.analysis import Study
from landscape.analysis.paper import VGG, lp_arms
from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscape_panels


def draw(sheet: Sheet, study: Study) -> None:

    landscape_panels(sheet, lp_arms(study))


FIGURE = Script(draw, VGG, "A VGG's landscape under ℓp normalisers", paper="Figure 12")

if __name__ == "__main__":
    FIGURE.main()
