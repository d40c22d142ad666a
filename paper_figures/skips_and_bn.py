"""A deep ResNet with and without skip connections and BN, and with γ = 0."""

from matplotlib.axes import Axes

from landscape.analysis import Comparison
from landscape.analysis.statistics import GRADIENT_CHANGE, failure_to_learn, final_accuracy
from landscape.paper_figures.claims.architectures import (
    BOTH,
    LACKING,
    RESNET,
    RESNET_RATES,
    ZERO_GAMMA,
)
from landscape.plotting import Script, Sheet, curves, points
from landscape.plotting.axes import name_ticks
from landscape.plotting.panels import TRAIN_ACCURACY, TRAIN_LOSS, landscape_panel

NETS = {"Both, γ = 0": ZERO_GAMMA, "Both": BOTH} | {
    name[0].upper() + name[1:]: pick for name, pick in LACKING.items()
}


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(*NETS.values(), at_least=2)
    training, final, start, gradient = sheet.panels(2, 2, height=1.9)
    curves(sheet, training, arms, TRAIN_ACCURACY, "Training accuracy")
    training.set_title(f"At lr {RESNET_RATES[0]:g}")
    _final_accuracies(sheet, final, comparison)
    if pair := comparison.select(BOTH, ZERO_GAMMA, at_least=0):
        curves(sheet, start, pair, TRAIN_LOSS, "Training loss", log=True)
        start.set_title("Skips and BN, from γ = 1 and from γ = 0")
    else:
        start.remove()
    learned = [arm for arm in arms if not any(map(failure_to_learn, arm.runs))]
    if measured := [arm for arm in learned if arm.has(GRADIENT_CHANGE.group)]:
        landscape_panel(sheet, gradient, measured, GRADIENT_CHANGE)
        sheet.note(
            "Gradients: only arms whose runs all learned, as a dead net is perfectly smooth."
        )
    else:
        gradient.remove()


def _final_accuracies(sheet: Sheet, ax: Axes, comparison: Comparison) -> None:
    places = {
        arm: place + shift
        for place, pick in enumerate(NETS.values())
        for lr, shift in zip(RESNET_RATES, (-0.1, 0.1), strict=True)
        for arm in comparison.matching(pick.but(lr=lr))
    }
    points(sheet, ax, places, final_accuracy, worst="low")
    name_ticks(ax, list(NETS))
    ax.set(xlim=(-0.5, len(NETS) - 0.5), ylabel="Final training accuracy", title="At each rate")
    ax.set_ylim(bottom=0)


FIGURE = Script(draw, RESNET, "Skip connections and BN in a deep net")

if __name__ == "__main__":
    FIGURE.main()
