"""An MLP's accuracy, speed and β against the learning rate, with and without BN."""

from functools import partial

from landscape.analysis import Comparison
from landscape.analysis.statistics import BETA, steps_to_accuracy
from landscape.paper_figures.claims.textbook_statistics import LEARNING_RATE, TARGET_ACCURACY
from landscape.paper_figures.rate_panels import accuracy_by_rate
from landscape.plotting import Script, Sheet
from landscape.plotting.grids import against, if_it_learned


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms, key = comparison.select(at_least=2), "optimizer.lr"
    has_beta = any(arm.has(BETA.group) for arm in arms)
    accuracy, speed, *rest = sheet.panels(1, 2 + has_beta, height=2.2)
    accuracy_by_rate(sheet, accuracy, arms, TARGET_ACCURACY)
    accuracy.set_ylim(0, 1)
    steps = partial(steps_to_accuracy, target=TARGET_ACCURACY)
    against(sheet, speed, arms, key, steps, log=True, worst="high")
    speed.set(xlabel="Learning rate", ylabel=f"Steps to {TARGET_ACCURACY:.0%} accuracy")
    sheet.note("A target that is never reached scores the step budget.")
    for beta in rest:
        against(sheet, beta, arms, key, if_it_learned(BETA.median), log=True)
        beta.set(xlabel="Learning rate", ylabel="Median β")
        sheet.note("β leaves out runs that diverged or stayed at chance.")


FIGURE = Script(
    draw, LEARNING_RATE, "The learning rates at which an MLP trains", replaces_general=True
)

if __name__ == "__main__":
    FIGURE.main()
