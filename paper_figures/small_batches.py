"""A VGG's test accuracy against the batch size, with each normaliser."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import final_test_accuracy
from landscape.paper_figures.claims.textbook_statistics import SMALL_BATCH
from landscape.plotting import Script, Sheet
from landscape.plotting.grids import against


def draw(sheet: Sheet, comparison: Comparison) -> None:
    (ax,) = sheet.panels(height=2.2)
    against(
        sheet,
        ax,
        comparison.select(at_least=2),
        "train.batch_size",
        final_test_accuracy,
        worst="low",
    )
    low, high = ax.get_ylim()
    ax.set(xlabel="Batch size", ylabel="Test accuracy", ylim=(max(low, 0), min(high, 1)))


FIGURE = Script(draw, SMALL_BATCH, "Normalisers at small batches")

if __name__ == "__main__":
    FIGURE.main()
