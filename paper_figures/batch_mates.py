"""A transformer on padded lines: layer normalisation, and BN with and without the padding."""

from landscape.analysis import Study
from landscape.analysis.claims.architectures import DEPENDENCE, PADDED
from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.panels import TEST_LOSS, TRAIN_LOSS


def draw(sheet: Sheet, study: Study) -> None:
    arms = study.select(having=DEPENDENCE.group, at_least=2)
    train, test, mates = sheet.panels(1, 3, height=1.9)
    curves(sheet, train, arms, TRAIN_LOSS, "Training loss")
    curves(sheet, test, arms, TEST_LOSS, "Test loss", smooth=0)
    curves(sheet, mates, arms, DEPENDENCE, "‖y′ − y‖ ÷ ‖y‖")
    mates.set_title("Outputs with other batch-mates")


FIGURE = Script(draw, PADDED, "BN and layer normalisation on lines of varying length")

if __name__ == "__main__":
    FIGURE.main()
