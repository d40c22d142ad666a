"""The distribution of some layers' activations over time, for any runs."""

from landscape.analysis import Comparison
from landscape.analysis.comparisons import ANY
from landscape.plotting import Script, Sheet
from landscape.plotting.metrics import activation_stats


def draw(sheet: Sheet, comparison: Comparison) -> None:
    activation_stats.draw(sheet, comparison, "activations")


FIGURE = Script(draw, ANY, "Activation distributions over time")

if __name__ == "__main__":
    FIGURE.main()
