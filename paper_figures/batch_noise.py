"""Training and test loss when BN's statistics come from smaller groups of the batch."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.paper_figures.claims.textbook_statistics import BN, GHOSTS, MLP, generalisation_gap
from landscape.plotting import Script, Sheet, curves
from landscape.plotting.grids import side_by_side
from landscape.plotting.panels import TEST_LOSS


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(BN, *GHOSTS.values(), having="mode_gap", at_least=2)
    train, test, between = sheet.panels(1, 3, height=1.9)
    test.sharey(train)
    curves(sheet, train, arms, Series("mode_gap", "eval_loss"), "Training loss", log=True)
    curves(sheet, test, arms, TEST_LOSS, "Test loss", log=True, smooth=0)
    sizes = {arm: str(arm.config.get("norm.size", arm.config["train.batch_size"])) for arm in arms}
    side_by_side(sheet, between, sizes, generalisation_gap)
    between.set(xlabel="Examples in a group", ylabel="Test − training loss")
    sheet.note("All losses are in eval mode. The gap is a mean over the last fifth.")


FIGURE = Script(draw, MLP, "BN over smaller groups of the batch")

if __name__ == "__main__":
    FIGURE.main()
