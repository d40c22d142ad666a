"""The largest gradient change per unit of distance, over time."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.plotting import MetricPlot, Sheet, curves
from landscape.plotting.panels import note_probes


def draw(sheet: Sheet, comparison: Comparison, group: str) -> None:
    arms = comparison.select(having=group)
    (ax,) = sheet.panels(height=2)
    curves(sheet, ax, arms, Series(group, "beta"), "max ‖∇L − g‖ ÷ distance", log=True)
    note_probes(sheet, arms, group)


PLOT = MetricPlot("BetaSmoothness", draw, "Effective β-smoothness")
