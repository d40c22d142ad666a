"""A transformer's accuracy against the learning rate, with and without layer normalisation."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import chance
from landscape.paper_figures.claims.architectures import RATES
from landscape.paper_figures.claims.tuning import TRAINED_TRANSFORMER
from landscape.paper_figures.rate_panels import accuracy_by_rate
from landscape.plotting import Script, Sheet


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(at_least=2)
    (ax,) = sheet.panels(height=2.2)
    accuracy_by_rate(sheet, ax, arms, TRAINED_TRANSFORMER)
    ax.axhline(chance(arms[0].example), color="black", lw=0.6, ls=":")
    sheet.key("Chance", color="black", lw=0.6, ls=":")
    ax.set_ylim(bottom=0)


FIGURE = Script(
    draw, RATES, "The learning rates at which a transformer trains", replaces_general=True
)

if __name__ == "__main__":
    FIGURE.main()
