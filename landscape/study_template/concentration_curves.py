"""A figure. Any file of the study that assigns FIGURE is drawn, under the file's name."""

from claims import CONCENTRATION, NETS

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.plotting import Script, Sheet, curves


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(having=CONCENTRATION.group)
    left, right = sheet.panels(1, 2, height=2)
    curves(sheet, left, arms, Series("train", "loss"), "Training loss", log=True)
    curves(sheet, right, arms, CONCENTRATION, r"Top weights’ share of $\|g\|^2$")


FIGURE = Script(draw, NETS, "The loss, and how concentrated the gradient is")
