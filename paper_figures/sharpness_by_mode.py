"""The Hessian's largest eigenvalue, with batch statistics and with running ones."""

from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.panels import two_over_lr

from landscape.analysis import Study
from landscape.analysis.paper import BN, PLAIN, VGG
from landscape.analysis.statistics import Series


def draw(sheet: Sheet, study: Study) -> None:

    arms = study.select(PLAIN, BN, having="sharpness", at_least=2)
    modes = {"sharpness": "Train mode", "sharpness_eval": "Eval mode"}
    measured = [group for group in modes if any(arm.has(group) for arm in arms)]
    for ax, group in zip(
        sheet.panels(1, len(measured), height=2, sharey=True), measured, strict=True
    ):
        curves(sheet, ax, arms, Series(group, "largest"), "Sharpness", log=True, smooth=0)
        two_over_lr(sheet, ax, arms)
        ax.set_title(modes[group])


FIGURE = Script(draw, VGG, "Sharpness in train and in eval mode")

if __name__ == "__main__":
    FIGURE.main()
