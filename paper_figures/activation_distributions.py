"""The distribution of some layers' activations over time, for any runs."""

from landscape.paper_figures.style import Script, Sheet, fan
from landscape.paper_figures.style.panels import spread

from landscape.analysis import Study
from landscape.analysis.studies import ANY

MOST_LAYERS = 4


def draw(sheet: Sheet, study: Study) -> None:

    arms = study.select(having="activations")
    layers = {arm: spread(arm.table("activations")["layer"].tolist(), MOST_LAYERS) for arm in arms}
    columns = max(map(len, layers.values()))
    grid = sheet.panels(len(arms), columns, height=1.2).reshape(len(arms), columns)
    for row, arm in zip(grid, arms, strict=True):
        for ax, layer in zip(row, layers[arm], strict=False):
            fan(sheet, ax, arm, layer)
            ax.set(title=layer[-28:], xlabel="Step" if arm is arms[-1] else "")
        for ax in row[len(layers[arm]) :]:
            ax.remove()
        row[0].set_ylabel("Activation")


FIGURE = Script(draw, ANY, "Activation distributions over time")

if __name__ == "__main__":
    FIGURE.main()
