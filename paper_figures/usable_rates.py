"""An MLP's accuracy, speed and β against the learning rate, with and without BN."""

from functools import partial

from landscape.analysis import Comparison
from landscape.analysis.statistics import BETA, final_accuracy, steps_to_accuracy
from landscape.paper_figures.claims.textbook_statistics import LEARNING_RATE, TARGET_ACCURACY
from landscape.plotting import Script, Sheet
from landscape.plotting.grids import against, if_it_learned


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms, key = comparison.select(at_least=2), "optimizer.lr"
    accuracy, speed, beta = axes = sheet.panels(1, 3, height=1.9)
    against(sheet, accuracy, arms, key, final_accuracy, worst="low")
    against(
        sheet,
        speed,
        arms,
        key,
        partial(steps_to_accuracy, target=TARGET_ACCURACY),
        log=True,
        worst="high",
    )
    against(sheet, beta, arms, key, if_it_learned(BETA.median), log=True)
    accuracy.set(ylabel="Final training accuracy", ylim=(0, 1))
    speed.set_ylabel(f"Steps to {TARGET_ACCURACY:.0%} accuracy")
    beta.set_ylabel("Median β")
    for ax in axes:
        ax.set_xlabel("Learning rate")
    sheet.note("β leaves out runs that diverged or stayed at chance.")
    sheet.note("A target that is never reached scores the step budget.")


FIGURE = Script(draw, LEARNING_RATE, "The learning rates at which an MLP trains")

if __name__ == "__main__":
    FIGURE.main()
