"""Preconditioned sharpness, and how near it is to the optimiser's threshold."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.plotting import MetricPlot, Sheet, curves


def draw(sheet: Sheet, comparison: Comparison, group: str) -> None:
    arms = comparison.select(having=group)
    largest, ratio = sheet.panels(1, 2, height=2)
    curves(
        sheet,
        largest,
        arms,
        Series(group, "largest"),
        "Preconditioned sharpness",
        log=True,
        smooth=0,
    )
    curves(sheet, ratio, arms, Series(group, "ratio"), "Sharpness ÷ threshold", smooth=0)
    ratio.axhline(1, color="0.3", ls=":", lw=0.8)
    sheet.key("The edge of stability", color="0.3", ls=":")


PLOT = MetricPlot("Stability", draw, "The edge of stability")
