"""Figure 13: a deep linear network's landscape under ℓp normalisers."""

from landscape.analysis import Comparison
from landscape.paper_figures.claims.setups import DLN, DLN_PLAIN, lp_arms
from landscape.plotting import Script, Sheet
from landscape.plotting.panels import landscapes_one_by_one


def draw(sheet: Sheet, comparison: Comparison) -> None:
    landscapes_one_by_one(sheet, lp_arms(comparison), comparison.matching(DLN_PLAIN))


FIGURE = Script(
    draw,
    DLN,
    "A deep linear network's landscape under ℓp normalisers",
    paper="Figure 13",
    replaces_general=True,
)

if __name__ == "__main__":
    FIGURE.main()
