"""Sharpness and batch sharpness beside 2/lr, above which plain SGD overshoots on a quadratic."""

from landscape.analysis import Comparison
from landscape.analysis.comparisons import ANY, MissingRuns
from landscape.analysis.statistics import Series
from landscape.plotting import Script, Sheet, curves
from landscape.plotting.panels import two_over_lr

PANELS = {
    "Sharpness": Series("sharpness", "largest"),
    "Batch sharpness": Series("batch_sharpness", "value"),
}


def draw(sheet: Sheet, comparison: Comparison) -> None:
    measured = {
        title: arms
        for title, series in PANELS.items()
        if (arms := comparison.select(having=series.group, at_least=0))
    }
    if not measured:
        raise MissingRuns("needs sharpness or batch_sharpness")
    axes = sheet.panels(1, len(measured), height=2)
    for ax, (title, arms) in zip(axes, measured.items(), strict=True):
        series = PANELS[title]
        tables = [run[series.group] for arm in arms for run in arm.runs if series.group in run]
        log = not any((table[series.field] <= 0).any() for table in tables)
        curves(sheet, ax, arms, series, "Curvature", log=log, smooth=0)
        if with_lr := [arm for arm in arms if "optimizer.lr" in arm.config]:
            two_over_lr(sheet, ax, with_lr)
        modes = sorted({str(arm.table(series.group).attrs.get("mode")) for arm in arms})
        ax.set_title(f"{title}, {' or '.join(modes)} mode")
        if short := sum(
            (table["converged"] == 0).sum() for table in tables if "converged" in table
        ):
            sheet.note(f"{short} values of the sharpness did not converge.")


FIGURE = Script(
    draw,
    ANY,
    "Sharpness and batch sharpness against 2/lr",
    command="landscape run norm=none,batch 'metrics=[sharpness,batch_sharpness]'",
)

if __name__ == "__main__":
    FIGURE.main()
