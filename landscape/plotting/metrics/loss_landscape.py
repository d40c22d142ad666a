"""The range of the loss along the step, over time."""

from landscape.analysis import Comparison
from landscape.plotting import MetricPlot, Sheet
from landscape.plotting.panels import loss_band, note_probes


def draw(sheet: Sheet, comparison: Comparison, group: str) -> None:
    arms = comparison.select(having=group)
    (ax,) = sheet.panels(height=2)
    loss_band(sheet, ax, arms, group)
    note_probes(sheet, arms, group)


PLOT = MetricPlot("LossLandscape", draw, "The loss band")
