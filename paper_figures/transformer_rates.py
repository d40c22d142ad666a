"""A transformer's accuracy against the learning rate, with and without layer normalisation."""

from collections import defaultdict

from landscape.analysis import Arm, Study
from landscape.analysis.claims.architectures import RATES
from landscape.analysis.labels import kind_of
from landscape.analysis.statistics import chance, final_accuracy
from landscape.paper_figures.style import Script, Sheet, log_scale, points


def draw(sheet: Sheet, study: Study) -> None:
    arms = study.select(at_least=2)
    rates: dict[str, dict[Arm, float]] = defaultdict(dict)
    for arm in sorted(arms, key=lambda arm: arm.config["optimizer.lr"]):
        rates[kind_of(arm)][arm] = arm.config["optimizer.lr"]
    (ax,) = sheet.panels(height=2.2)
    for places in rates.values():
        points(sheet, ax, places, final_accuracy, joined=True)
    ax.axhline(chance(arms[0].example), color="black", lw=0.6, ls=":")
    sheet.key("Chance", color="black", lw=0.6, ls=":")
    log_scale(ax, "x")
    ax.set(xlabel="Learning rate", ylabel="Final training accuracy")
    ax.set_ylim(bottom=0)
    sheet.note("A diverged run scores chance.")


FIGURE = Script(draw, RATES, "The learning rates at which a transformer trains")

if __name__ == "__main__":
    FIGURE.main()
