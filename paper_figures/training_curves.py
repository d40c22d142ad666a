"""Loss and accuracy over time, for any runs."""

from landscape.analysis import Comparison
from landscape.analysis.comparisons import ANY
from landscape.plotting import Script, Sheet, training_curves


def draw(sheet: Sheet, comparison: Comparison) -> None:
    training_curves.draw(sheet, comparison)


FIGURE = Script(draw, ANY, "Training curves")

if __name__ == "__main__":
    FIGURE.main()
