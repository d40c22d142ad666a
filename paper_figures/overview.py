"""The demo at a glance: training, the loss band, gradient predictiveness and β."""

from dataclasses import replace

from landscape.analysis import Comparison
from landscape.analysis.statistics import BAND_WIDTH, BETA, GRADIENT_CHANGE
from landscape.paper_figures.claims.setups import VGG
from landscape.plotting import Script, Sheet, curves
from landscape.plotting.panels import TRAIN_ACCURACY, landscape_panel

DEMO = replace(VGG, experiments=("demo",))


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(having=BETA.group)
    training, *others = sheet.panels(1, 4, height=1.65)
    curves(sheet, training, arms, TRAIN_ACCURACY, "Accuracy")
    training.set_title("Training")
    labels = {BAND_WIDTH: "Loss along the step", GRADIENT_CHANGE: "Gradient change", BETA: "β"}
    for ax, (series, label) in zip(others, labels.items(), strict=True):
        landscape_panel(sheet, ax, comparison.select(having=series.group), series)
        ax.set_ylabel(label)
    others[-1].set_title("Effective β")


FIGURE = Script(draw, DEMO, "Training and the landscape at a glance")

if __name__ == "__main__":
    FIGURE.main()
