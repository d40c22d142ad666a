"""A VGG's test accuracy against the batch size, with each normaliser."""

from landscape.paper_figures.style import Script, Sheet
from landscape.paper_figures.style.grids import against

from landscape.analysis import Study
from landscape.analysis.folklore import SMALL_BATCH
from landscape.analysis.statistics import final_test_accuracy


def draw(sheet: Sheet, study: Study) -> None:
    (ax,) = sheet.panels(height=2.2)
    against(
        sheet, ax, study.select(at_least=2), "train.batch_size", final_test_accuracy, worst="low"
    )
    low, high = ax.get_ylim()
    ax.set(xlabel="Batch size", ylabel="Test accuracy", ylim=(max(low, 0), min(high, 1)))


FIGURE = Script(draw, SMALL_BATCH, "Normalisers at small batches")

if __name__ == "__main__":
    FIGURE.main()
