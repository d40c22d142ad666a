"""A sigmoid net's accuracy, saturation, and the percentiles of its last hidden layer."""

from functools import partial

import numpy as np

from landscape.analysis import Study
from landscape.analysis.folklore import SATURATED, SIGMOID
from landscape.paper_figures.style import Script, Sheet, curves, lines
from landscape.paper_figures.style.axes import step_axis
from landscape.paper_figures.style.panels import TRAIN_ACCURACY
from landscape.results import Run


def draw(sheet: Sheet, study: Study) -> None:
    arms = study.select(having="saturation", at_least=2)
    accuracy, saturated, inputs = sheet.panels(1, 3, height=1.9)
    curves(sheet, accuracy, arms, TRAIN_ACCURACY, "Training accuracy")
    curves(sheet, saturated, arms, SATURATED, "Saturated share", smooth=0)
    for percentile in (15, 50, 85):
        lines(sheet, inputs, arms, partial(_percentile, level=percentile))
    step_axis(inputs)
    inputs.set(ylabel="Input of the last sigmoid", title="Percentiles 15, 50 and 85")
    sheet.note("Percentiles are over all of the layer's units, on one fixed batch.")


def _percentile(run: Run, level: float) -> tuple[np.ndarray, np.ndarray]:
    table = run["activations"]
    by_level = dict(zip(table["percentile"].tolist(), table["percentiles"][:, -1].T, strict=True))
    return table.step, by_level[level]


FIGURE = Script(draw, SIGMOID, "A sigmoid net with and without BN")

if __name__ == "__main__":
    FIGURE.main()
