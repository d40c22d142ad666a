"""BN ÷ plain for the three smoothness statistics, under the choices that the paper leaves open."""

from landscape.analysis import Comparison, MissingRuns, Test, ratio
from landscape.analysis.outcomes import carry_out
from landscape.analysis.statistics import BETA, SMOOTHNESS, failure_to_learn
from landscape.paper_figures.claims.setups import BN, PLAIN, VGG
from landscape.paper_figures.claims.variations import variations
from landscape.plotting import Script, Sheet, log_scale


def draw(sheet: Sheet, comparison: Comparison) -> None:
    comparison.select(PLAIN, BN, having=BETA.group, at_least=2)
    axes = sheet.panels(1, len(SMOOTHNESS), height=2.1, sharey=True)
    sheet.legend = False
    for ax, (name, series) in zip(axes, SMOOTHNESS.items(), strict=True):
        tests = [Test("as tested", ratio(series.median, BN, PLAIN), below=1), *variations(series)]
        log_scale(ax, "x")
        ax.axvline(1, color="black", lw=0.6)
        for row, outcome in enumerate(carry_out(test, comparison) for test in tests):
            if not outcome.values or any(failure_to_learn(r) for a in outcome.arms for r in a.runs):
                sheet.note("An empty row lacks runs, or has one that did not learn.")
                continue
            for arm in outcome.arms:
                sheet.look(arm)  # so that the footnote counts its seeds
            colour = "black" if row == 0 else sheet.look(outcome.arms[0]).colour
            seeds = list(outcome.values.values())
            ax.plot(seeds, [row + 0.22] * len(seeds), "|", color=colour, alpha=0.6, ms=3, mew=0.6)
            ax.plot(outcome.interval[1:], [row, row], color=colour, lw=0.9)
            ax.plot(outcome.interval.estimate, row, "o", color=colour, ms=3)
        ax.set(title=name, xlabel="BN ÷ plain")
    if not sheet.arms:
        raise MissingRuns("needs finished runs that learned, with and without BN")
    labels = [test.label.removeprefix("The same ") for test in tests]
    axes[0].set_yticks(range(len(labels)), [label[0].upper() + label[1:] for label in labels])
    axes[0].set_ylim(len(labels) - 0.4, -0.6)
    sheet.note(
        "As tested: lr 0.1, the median over the whole run, all probes. Left of 1, BN is smoother."
    )
    sheet.note("Geometric mean and 95% interval; the ticks below are the seeds.")


FIGURE = Script(
    draw, VGG, "How BN's smoothing depends on the choices of the test", replaces_general=True
)

if __name__ == "__main__":
    FIGURE.main()
