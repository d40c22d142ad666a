"""Three optimisers at their edges of stability."""

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.paper_figures.claims.stability import (
    ADAM,
    BATCH_SHARPNESS,
    DATA_SHARPNESS,
    EDGE,
    FULL_BATCH,
    MINIBATCH,
    RATIO,
)
from landscape.plotting import Script, Sheet, curves, log_scale


def draw(sheet: Sheet, comparison: Comparison) -> None:
    descents = comparison.select(*FULL_BATCH.values(), having="stability")
    adam = comparison.select(ADAM, having="stability")
    sgd = comparison.select(MINIBATCH, having="expected_batch_sharpness")
    full, adaptive, noisy = sheet.panels(1, 3, height=2)

    curves(sheet, full, descents, Series("stability", "largest"), "Sharpness", smooth=0)
    curves(sheet, adaptive, adam, RATIO, "Stability ratio", smooth=0)
    log_scale(adaptive)
    adaptive.axhline(1, color="0.3", ls=":", lw=0.8)
    curves(sheet, noisy, sgd, DATA_SHARPNESS, smooth=0)
    for line in noisy.lines:
        line.set(color="0.45", ls="--")
    for band in noisy.collections:
        band.set(color="0.45")
    curves(sheet, noisy, sgd, BATCH_SHARPNESS, "Expected batch sharpness", smooth=0)
    for ax, arms in ((full, descents), (noisy, sgd)):
        for arm in arms:
            ax.axhline(2 / arm.config["optimizer.lr"], color=sheet.look(arm).colour, ls=":", lw=0.8)

    full.set_title("Full-batch gradient descent")
    adaptive.set_title("Full-batch Adam")
    noisy.set_title("Minibatch SGD")
    sheet.legend = False
    for name, arms in {"GD": descents, "Adam": adam, "SGD": sgd}.items():
        for arm in arms:
            lr, size = arm.config["optimizer.lr"], arm.config["train.batch_size"]
            sheet.key(f"{name}, lr {lr}, batch {size}", color=sheet.look(arm).colour)
    sheet.key("2/lr, or a ratio of 1", color="0.3", ls=":")
    sheet.key("Sharpness of all the data", color="0.45", ls="--")


FIGURE = Script(draw, EDGE, "The edge of stability", replaces_general=True)

if __name__ == "__main__":
    FIGURE.main()
