"""Loss and accuracy over time, for any runs."""

from landscape.analysis import Arm, Comparison, MissingRuns
from landscape.analysis.comparisons import ANY
from landscape.analysis.statistics import Series
from landscape.plotting.marks import curves
from landscape.plotting.panels import (
    TEST_ACCURACY,
    TEST_LOSS,
    TRAIN_ACCURACY,
    TRAIN_LOSS,
)
from landscape.plotting.script import Script
from landscape.plotting.sheet import Sheet

CURVES = {
    TRAIN_LOSS: "Training loss",
    TRAIN_ACCURACY: "Training accuracy",
    TEST_LOSS: "Test loss",
    TEST_ACCURACY: "Test accuracy",
}


def has(arm: Arm, series: Series) -> bool:
    """Whether the arm has the series as one number per step."""
    return arm.has(series.group) and arm.table(series.group).axes.get(series.field) == ()


def draw(sheet: Sheet, comparison: Comparison) -> None:
    """A panel for each of `CURVES` that any arm has."""
    shown = {series: [arm for arm in comparison.arms if has(arm, series)] for series in CURVES}
    shown = {series: arms for series, arms in shown.items() if arms}
    if not shown:
        raise MissingRuns("needs a loss or an accuracy in /train or /test")
    grid = sheet.panels(2, 2) if len(shown) == 4 else sheet.panels(1, len(shown), height=2)
    for ax, (series, arms) in zip(grid, shown.items(), strict=True):
        negative = any((arm.table(series.group)[series.field] < 0).any() for arm in arms)
        log, smooth = series.field == "loss" and not negative, 0.04 * (series.group == "train")
        curves(sheet, ax, arms, series, CURVES[series], log=log, smooth=smooth)


TRAINING_CURVES = Script(draw, ANY, "Training curves")
