"""Figure 5: training with ℓp normalisers in place of BN."""

from landscape.analysis import Study
from landscape.analysis.paper import DLN, VGG, lp_arms
from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.panels import TEST_ACCURACY, TRAIN_ACCURACY, TRAIN_LOSS


def draw(sheet: Sheet, study: Study) -> None:

    arms = lp_arms(study)
    if study.setup is DLN:
        curves(sheet, sheet.panels(height=2.3)[0], arms, TRAIN_LOSS, "Training loss", log=True)
        return
    train, test = sheet.panels(1, 2, height=2.1)
    curves(sheet, train, arms, TRAIN_ACCURACY, "Training accuracy")
    curves(sheet, test, arms, TEST_ACCURACY, "Test accuracy", smooth=0)


FIGURE = Script(draw, (VGG, DLN), "Training with ℓp normalisers", paper="Figure 5")

if __name__ == "__main__":
    FIGURE.main()
