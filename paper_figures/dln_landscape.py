"""Figure 10: along each step of a deep linear network, how far the loss and gradient move."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscape_panels

from landscape.analysis import Study
from landscape.analysis.paper import DLN, DLN_BN, DLN_PLAIN


def draw(sheet: Sheet, study: Study) -> None:

    landscape_panels(sheet, study.select(DLN_PLAIN, DLN_BN, at_least=2))


FIGURE = Script(draw, DLN, "The landscape of a deep linear network", paper="Figure 10")

if __name__ == "__main__":
    FIGURE.main()
