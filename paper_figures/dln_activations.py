"""Figure 9: a deep linear network's activations under each normaliser."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import histogram_grid, shared_layers

from landscape.analysis import Study
from landscape.analysis.paper import DLN, DLN_PLAIN, LP_NORMS


def draw(sheet: Sheet, study: Study) -> None:

    picks = [DLN_PLAIN.but(norm=norm) for norm in ("none", "batch", *LP_NORMS)]
    arms = study.select(*picks, having="activations")
    layers = shared_layers(arms)
    histogram_grid(sheet, sheet.panels(len(layers), len(arms), height=1.2), arms, layers)


FIGURE = Script(draw, DLN, "A deep linear network's activations", paper="Figure 9")

if __name__ == "__main__":
    FIGURE.main()
