"""Figure 6: a VGG's activations under ℓp normalisers."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import histogram_grid, shared_layers

from landscape.analysis import Study
from landscape.analysis.paper import VGG, layers_like, lp_arms


def draw(sheet: Sheet, study: Study) -> None:

    arms = lp_arms(study, having="activations")
    wanted = layers_like(study.shared["model.name"], study.shared["model.depth"], (3, 11))
    layers = shared_layers(arms, wanted, most=2)
    histogram_grid(sheet, sheet.panels(len(layers), len(arms), height=1.3), arms, layers)


FIGURE = Script(draw, VGG, "A VGG's activations under ℓp normalisers", paper="Figure 6")

if __name__ == "__main__":
    FIGURE.main()
