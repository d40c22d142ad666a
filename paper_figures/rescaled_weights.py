"""Scaling the weights before each BN leaves the function alone. What of its sharpness?"""

from functools import partial

from landscape.analysis import Comparison
from landscape.paper_figures.claims.setups import BN, VGG
from landscape.plotting import Script, Sheet, lines
from landscape.results import Run


def before_and_after(run: Run, field: str) -> tuple[list[int], list[float]]:
    return [0, 1], [run["rescaling"][name][-1] for name in (field, f"rescaled_{field}")]


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms = comparison.select(BN, having="rescaling")
    factor = arms[0].table("rescaling").attrs.get("factor", "the factor")
    loss, sharpness = sheet.panels(1, 2, height=1.9)
    for ax, field in ((loss, "loss"), (sharpness, "sharpness")):
        pair = partial(before_and_after, field=field)
        lines(sheet, ax, arms, pair, log=field == "sharpness", markers=True, pool=False)
        ax.set_xticks([0, 1], ["As trained", f"Weights before each BN × {factor}"])
        ax.set(xlim=(-0.6, 1.6), ylabel=f"{field.capitalize()} at the last step")
    # From 0, or a change in the sixth digit would fill the panel.
    loss.set_ylim(0, 1.1 * loss.get_ylim()[1])


FIGURE = Script(draw, VGG, "Loss and sharpness after rescaling the weights", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
