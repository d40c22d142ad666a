"""The paper's β is the largest ratio over its probes. Does it follow 2/lr, or the shortest one?"""

import numpy as np

from landscape.analysis import Comparison
from landscape.paper_figures.claims.controls import PAPER_SHORTEST_PROBE, beta_from
from landscape.paper_figures.claims.setups import BN, PLAIN, RATES, VGG
from landscape.plotting import Script, Sheet, lines, log_scale
from landscape.plotting.panels import two_over_lr
from landscape.results import Run

_GROUP = "beta_by_length"
_PROBE_LINE = {"color": "black", "lw": 0.6, "ls": "-"}


def by_shortest(run: Run) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.sort(run[_GROUP]["multiple"]) * run.config["optimizer"]["lr"]
    return lengths, np.array([beta_from(run, shortest) for shortest in lengths])


def draw(sheet: Sheet, comparison: Comparison) -> None:
    comparison.select(*(pick.but(lr=RATES[VGG]) for pick in (PLAIN, BN)), having=_GROUP)
    by_rate = {
        lr: arms
        for lr in RATES[VGG]
        if (arms := comparison.select(PLAIN.but(lr=lr), BN.but(lr=lr), having=_GROUP, at_least=0))
    }
    axes = sheet.panels(1, len(by_rate), height=2.2, sharex=True, sharey=True)
    for ax, (lr, arms) in zip(axes, by_rate.items(), strict=True):
        log_scale(ax, "x")
        lines(sheet, ax, arms, by_shortest, log=True, markers=True)
        lengths = np.sort(arms[0].table(_GROUP)["multiple"]) * lr
        ax.plot(lengths, 1 / lengths, **_PROBE_LINE)
        ax.axvline(PAPER_SHORTEST_PROBE, color="0.75", lw=0.6, zorder=1)
        two_over_lr(sheet, ax, arms)
        ax.set(title=f"lr {lr:g}", xlabel="Shortest probe, m·lr")
    axes[0].set_ylabel("β over the second half")
    sheet.key("1 ÷ shortest probe", **_PROBE_LINE)
    sheet.note(
        f"The grey line is the paper's shortest probe, {PAPER_SHORTEST_PROBE:g}. At lr 0.1 both "
        "explanations give 20 there."
    )


FIGURE = Script(draw, VGG, "β against 2/lr and against the shortest probe", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
