"""Test accuracy against the batch size, with each normaliser."""

from landscape.analysis import Comparison
from landscape.analysis.arms import seed_of
from landscape.analysis.statistics import failure_to_learn, final_test_accuracy
from landscape.paper_figures.claims.textbook_statistics import SMALL_BATCH
from landscape.plotting import Script, Sheet
from landscape.plotting.grids import against
from landscape.results import Run


def draw(sheet: Sheet, comparison: Comparison) -> None:
    arms, key = comparison.select(at_least=2), "train.batch_size"
    accuracy, cost = sheet.panels(1, 2, height=2.1)
    against(sheet, accuracy, arms, key, final_test_accuracy, worst="low")
    low, high = accuracy.get_ylim()
    accuracy.set(xlabel="Batch size", ylabel="Test accuracy", ylim=(max(low, 0), min(high, 1)))
    largest = max(arm.config[key] for arm in arms)
    baselines = {
        (arm.config["norm.name"], seed_of(run)): final_test_accuracy(run)
        for arm in arms
        for run in arm.runs
        if arm.config[key] == largest and not failure_to_learn(run)
    }

    def lost(run: Run) -> float:
        return baselines[run.config["norm"]["name"], seed_of(run)] - final_test_accuracy(run)

    against(sheet, cost, arms, key, lost, worst="high")
    cost.axhline(0, color="0.3", lw=0.6, ls=":", zorder=0)
    cost.set(xlabel="Batch size", ylabel=f"Accuracy lost against batch {largest}")


FIGURE = Script(draw, SMALL_BATCH, "Normalisers at small batches", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
