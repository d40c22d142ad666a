"""Covariate shift by layer, and over time."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.plotting import MetricPlot, Sheet, curves
from landscape.plotting.any_metric import profile


def draw(sheet: Sheet, comparison: Comparison, group: str) -> None:
    arms = comparison.select(having=group)
    fields = {"difference": "‖G − G′‖", "cosine": "cos(G, G′)"}
    grid = sheet.panels(2, 2, height=1.9).reshape(2, 2)
    for (by_layer, over_time), (field, label) in zip(grid.T, fields.items(), strict=True):
        log = field == "difference" and any((arm.table(group)[field] > 0).any() for arm in arms)
        profile(sheet, by_layer, arms, group, field, log=log)
        by_layer.set(title="Median over steps", ylabel=label)
        curves(sheet, over_time, arms, Series(group, field, "nanmean"), label, log=log)
        over_time.set_title("Mean over layers")
    sheet.note(
        "G′ is a layer's gradient once the earlier layers are updated; the first has no shift."
    )


PLOT = MetricPlot("CovariateShift", draw, "Covariate shift by layer")
