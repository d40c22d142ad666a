"""BN before the nonlinearity, and after it."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import BETA, final_test_accuracy
from landscape.paper_figures.claims.textbook_statistics import BN, BN_AFTER, MLP
from landscape.plotting import Script, Sheet, curves
from landscape.plotting.grids import side_by_side
from landscape.plotting.panels import TRAIN_LOSS


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(BN, BN_AFTER, at_least=2)
    loss, beta, accuracy = sheet.panels(1, 3, height=1.9)
    curves(sheet, loss, arms, TRAIN_LOSS, "Training loss", log=True)
    curves(sheet, beta, arms, BETA, "β", log=True)
    places = {arm: arm.config["model.norm_at"] for arm in arms}
    side_by_side(sheet, accuracy, places, final_test_accuracy)
    accuracy.set(xlabel="BN's place", ylabel="Final test accuracy")


FIGURE = Script(draw, MLP, "BN before or after the nonlinearity", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
