"""Figure 13: a deep linear network's landscape under ℓp normalisers."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscapes_one_by_one

from landscape.analysis import Study
from landscape.analysis.paper import DLN, DLN_PLAIN, lp_arms


def draw(sheet: Sheet, study: Study) -> None:
    landscapes_one_by_one(sheet, lp_arms(study), study.matching(DLN_PLAIN))


FIGURE = Script(
    draw, DLN, "A deep linear network's landscape under ℓp normalisers", paper="Figure 13"
)

if __name__ == "__main__":
    FIGURE.main()
