"""Scaling the weights before each BN leaves the function alone. What of its sharpness?"""

from functools import partial

from landscape.analysis import Study
from landscape.analysis.paper import BN, VGG
from landscape.paper_figures.style import Script, Sheet, points
from landscape.results import Run


def last(run: Run, field: str) -> float:
    return float(run["rescaling"][field][-1])


def draw(sheet: Sheet, study: Study) -> None:

    arms = study.select(BN, having="rescaling")
    factor = arms[0].table("rescaling").attrs.get("factor", "the factor")
    for ax, field in zip(sheet.panels(1, 2, height=1.9), ("loss", "sharpness"), strict=True):
        for x, name in enumerate((field, f"rescaled_{field}")):
            points(
                sheet, ax, dict.fromkeys(arms, x), partial(last, field=name), log=field != "loss"
            )
        ax.set_xticks([0, 1], ["As trained", f"Weights before each BN × {factor}"])
        ax.set(xlim=(-0.6, 1.6), ylabel=f"{field.capitalize()} at the last step")


FIGURE = Script(draw, VGG, "Loss and sharpness after rescaling the weights")

if __name__ == "__main__":
    FIGURE.main()
