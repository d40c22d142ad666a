"""Figure 12: a VGG's landscape under ℓp normalisers."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscapes_one_by_one

from landscape.analysis import Study
from landscape.analysis.paper import PLAIN, VGG, lp_arms


def draw(sheet: Sheet, study: Study) -> None:
    landscapes_one_by_one(sheet, lp_arms(study), study.matching(PLAIN))


FIGURE = Script(draw, VGG, "A VGG's landscape under ℓp normalisers", paper="Figure 12")

if __name__ == "__main__":
    FIGURE.main()
