"""Does β follow 2/lr, or the length of the probe? Only varying the two apart can tell."""

import numpy as np

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.paper_figures.claims.setups import DLN, PAIRS, RATES, VGG
from landscape.plotting import Script, Sheet, curves, lines, log_scale
from landscape.plotting.panels import two_over_lr
from landscape.results import Run


def by_length(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The median ratio over the second half, against the probe length m·lr."""
    group = "beta_by_length" if "beta_by_length" in run else "beta_smoothness"
    multiples = np.sort(run[group]["multiple"])
    medians = [Series(group, "ratio", at=m).median(run, start=0.5) for m in multiples]
    return multiples * run.config["optimizer"]["lr"], np.array(medians)


def draw(sheet: Sheet, comparison: Comparison) -> None:
    bn, plain = PAIRS[comparison.setup]
    picks = [pick.but(lr=lr) for lr in RATES[comparison.setup] for pick in (plain, bn)]
    arms = comparison.select(*picks, having="beta_smoothness")
    over_time, across = sheet.panels(1, 2, height=2.2)
    at_one = Series("beta_smoothness", "ratio", at=1)
    curves(sheet, over_time, arms, at_one, "‖∇L − g‖ ÷ distance", log=True)
    over_time.set_title("At the step really taken, m = 1")
    log_scale(across, "x")
    lines(sheet, across, arms, by_length, log=True, markers=True)
    across.set(title="Median over the second half", xlabel="Probe length m·lr")
    across.set_ylabel(over_time.get_ylabel())
    for ax in (over_time, across):
        two_over_lr(sheet, ax, arms)


FIGURE = Script(
    draw, (VGG, DLN), "β against 2/lr and against the probe length", replaces_general=True
)

if __name__ == "__main__":
    FIGURE.main()
