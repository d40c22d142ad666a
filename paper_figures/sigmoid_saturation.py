"""A sigmoid net's accuracy, and how much of each layer is saturated."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series, best_accuracy
from landscape.paper_figures.claims.textbook_statistics import SIGMOID
from landscape.plotting import Script, Sheet, curves
from landscape.plotting.panels import TRAIN_ACCURACY, spread


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(having="saturation", at_least=2)
    layers = spread(arms[0].table("saturation")["layer"].tolist(), most=3)
    accuracy, *by_layer = sheet.panels(1, 1 + len(layers), height=1.8)
    curves(sheet, accuracy, arms, TRAIN_ACCURACY, "Training accuracy")
    finals = [best_accuracy(arm.runs) for arm in arms if arm.runs]
    if finals:  # the lead lies in the last points of accuracy
        accuracy.set_ylim(max(0, min(finals) - 0.15), min(1, max(finals) + 0.02))
    for ax, layer in zip(by_layer, layers, strict=True):
        ax.sharey(by_layer[0])
        curves(sheet, ax, arms, Series("saturation", "saturated", at=layer), smooth=0)
        ax.set_title(layer)
    by_layer[0].set_ylabel("Saturated share")


FIGURE = Script(draw, SIGMOID, "A sigmoid net with and without BN", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
