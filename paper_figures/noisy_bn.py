"""Figure 2: noise after BN unsettles the activations. What does it do to training?"""

from landscape.analysis import Study
from landscape.analysis.paper import BN, NOISY_BN, PLAIN, VGG, layers_like
from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.panels import TRAIN_ACCURACY, beside_histograms


def draw(sheet: Sheet, study: Study) -> None:

    study.select(NOISY_BN, PLAIN.but(noise="paper"))
    arms = study.select(PLAIN, BN, NOISY_BN, PLAIN.but(noise="paper"))
    measured = study.select(PLAIN, BN, NOISY_BN, having="activations", at_least=0)
    layers = layers_like(study.shared["model.name"], study.shared["model.depth"], (2, 9, 13))
    (ax,) = beside_histograms(sheet, 1, measured, layers)
    curves(sheet, ax, arms, TRAIN_ACCURACY, "Training accuracy")


FIGURE = Script(draw, VGG, "Training and activations with noise after BN", paper="Figure 2")

if __name__ == "__main__":
    FIGURE.main()
