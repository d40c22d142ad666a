"""The loss band, gradient predictiveness and β side by side, for any runs."""

from landscape.analysis import Comparison
from landscape.analysis.comparisons import ANY
from landscape.plotting import Script, Sheet
from landscape.plotting.panels import landscape_panels


def draw(sheet: Sheet, comparison: Comparison) -> None:
    landscape_panels(sheet, comparison.arms)


FIGURE = Script(draw, ANY, "The loss band, gradient predictiveness and β")

if __name__ == "__main__":
    FIGURE.main()
