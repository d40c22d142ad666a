"""Covariate shift by layer, and over time, for any runs."""

from landscape.analysis import Comparison
from landscape.analysis.comparisons import ANY
from landscape.plotting import Script, Sheet
from landscape.plotting.metrics import covariate_shift


def draw(sheet: Sheet, comparison: Comparison) -> None:
    covariate_shift.draw(sheet, comparison, "covariate_shift")


FIGURE = Script(draw, ANY, "Covariate shift by layer")

if __name__ == "__main__":
    FIGURE.main()
