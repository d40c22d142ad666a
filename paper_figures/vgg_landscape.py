"""Figure 4: along each step of a VGG, how far the loss and the gradient move."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscape_panels

from landscape.analysis import Study
from landscape.analysis.paper import BN, PLAIN, VGG


def draw(sheet: Sheet, study: Study) -> None:
    landscape_panels(sheet, study.select(PLAIN, BN, at_least=2))


FIGURE = Script(draw, VGG, "The landscape of a VGG, with and without BN", paper="Figure 4")

if __name__ == "__main__":
    FIGURE.main()
