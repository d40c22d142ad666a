"""Figure 10: along each step of a deep linear network, how far the loss and gradient move."""

from landscape.analysis import Comparison
from landscape.paper_figures.claims.setups import DLN, DLN_BN, DLN_PLAIN
from landscape.plotting import Script, Sheet
from landscape.plotting.panels import landscape_panels


def draw(sheet: Sheet, comparison: Comparison) -> None:
    landscape_panels(sheet, comparison.select(DLN_PLAIN, DLN_BN, at_least=2))


FIGURE = Script(
    draw, DLN, "The landscape of a deep linear network", paper="Figure 10", replaces_general=True
)

if __name__ == "__main__":
    FIGURE.main()
