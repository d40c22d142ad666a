"""Training and test loss when BN's statistics come from smaller groups of the batch."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series, budget, final_test_accuracy
from landscape.paper_figures.claims.textbook_statistics import (
    BATCH_NOISE,
    GROUPS,
    WHOLE_BATCH,
    generalisation_gap,
    late_test_loss,
)
from landscape.plotting import Script, Sheet, curves
from landscape.plotting.axes import fit_from
from landscape.plotting.grids import side_by_side
from landscape.plotting.panels import TEST_ACCURACY, TEST_LOSS

_SCORES = {
    "Test − training loss": generalisation_gap,
    "Late test loss": late_test_loss,
    "Final test accuracy": final_test_accuracy,
}


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(WHOLE_BATCH, *GROUPS.values(), having="mode_gap", at_least=2)
    train, test, accuracy, *scores = sheet.panels(2, 3, height=1.6)
    curves(sheet, train, arms, Series("mode_gap", "eval_loss"), "Training loss", log=True)
    curves(sheet, test, arms, TEST_LOSS, "Test loss", smooth=0)
    curves(sheet, accuracy, arms, TEST_ACCURACY, "Test accuracy", smooth=0)
    for ax in (test, accuracy):
        fit_from(ax, budget(arms[0].example) / 25)
    sizes = {arm: str(arm.config.get("norm.size", arm.config["train.batch_size"])) for arm in arms}
    for ax, (label, score) in zip(scores, _SCORES.items(), strict=True):
        side_by_side(sheet, ax, sizes, score)
        ax.set(xlabel="Examples in a group", ylabel=label)
    sheet.note("All scores are in eval mode. The losses below are means over the last fifth.")


FIGURE = Script(draw, BATCH_NOISE, "BN over smaller groups of the batch", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
