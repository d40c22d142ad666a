"""The loss band, gradient predictiveness and β side by side, for any runs."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.panels import landscape_panels

from landscape.analysis import Study
from landscape.analysis.studies import ANY


def draw(sheet: Sheet, study: Study) -> None:

    landscape_panels(sheet, study.arms)


FIGURE = Script(draw, ANY, "The loss band, gradient predictiveness and β")

if __name__ == "__main__":
    FIGURE.main()
