"""Figure 1: accuracy with and without BN at two learning rates, and two layers' activations."""

from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.panels import TEST_ACCURACY, TRAIN_ACCURACY, beside_histograms

from landscape.analysis import Study
from landscape.analysis.paper import BN, PLAIN, VGG, layers_like


def draw(sheet: Sheet, study: Study) -> None:
    arms = study.select(PLAIN, BN, at_least=2)
    arms += study.select(PLAIN.but(lr=0.5), BN.but(lr=0.5), at_least=0)
    measured = study.select(PLAIN, BN, having="activations", at_least=0)
    layers = layers_like(study.shared["model.name"], study.shared["model.depth"], (3, 11))
    train, test = beside_histograms(sheet, 2, measured, layers)
    curves(sheet, train, arms, TRAIN_ACCURACY, "Training accuracy")
    curves(sheet, test, arms, TEST_ACCURACY, "Test accuracy", smooth=0)


FIGURE = Script(draw, VGG, "BN trains faster, and at a higher rate", paper="Figure 1")

if __name__ == "__main__":
    FIGURE.main()
