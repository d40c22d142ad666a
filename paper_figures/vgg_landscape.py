"""Figure 4: along each step of a VGG, how far the loss and the gradient move."""

from landscape.analysis import Comparison
from landscape.paper_figures.claims.setups import BN, PLAIN, VGG
from landscape.plotting import Script, Sheet
from landscape.plotting.panels import landscape_panels


def draw(sheet: Sheet, comparison: Comparison) -> None:
    landscape_panels(sheet, comparison.select(PLAIN, BN, at_least=2), with_width=True)


FIGURE = Script(
    draw,
    VGG,
    "The landscape of a VGG, with and without BN",
    paper="Figure 4",
    replaces_general=True,
)

if __name__ == "__main__":
    FIGURE.main()
