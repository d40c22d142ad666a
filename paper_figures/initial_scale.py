"""An MLP's accuracy and β against the scale of its initial weights, with and without BN."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import BETA, final_test_accuracy
from landscape.paper_figures.claims.textbook_statistics import INIT_SCALE
from landscape.plotting import Script, Sheet
from landscape.plotting.grids import against, if_it_learned


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms, key = comparison.select(at_least=2), "model.init_scale"
    accuracy, beta = sheet.panels(1, 2, height=1.9)
    against(sheet, accuracy, arms, key, final_test_accuracy, worst="low")
    against(sheet, beta, arms, key, if_it_learned(BETA.median), log=True)
    accuracy.set(xlabel="Factor on the initial weights", ylabel="Test accuracy", ylim=(0, 1))
    beta.set(xlabel="Factor on the initial weights", ylabel="Median β")
    sheet.note("β leaves out runs that diverged or stayed at chance.")


FIGURE = Script(draw, INIT_SCALE, "The scale of the initial weights", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
