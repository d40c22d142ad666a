"""The table that compares a sweep's arms."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from landscape.analysis import Arm, group_arms, t_interval
from landscape.analysis import statistics as stats
from landscape.analysis.claim import Statistic
from landscape.analysis.comparisons import ANY
from landscape.analysis.labels import describe, labels_of
from landscape.results import ResultError
from landscape.results.run import read_run

_GROUPS = ("train", "test", stats.BAND_WIDTH.group, stats.BETA.group)
_COLUMNS: dict[str, Statistic] = {
    "train loss": stats.final_loss,
    "train acc.": stats.final_accuracy,
    "test acc.": stats.final_test_accuracy,
    "loss band": stats.BAND_WIDTH.median,
    "β": stats.BETA.median,
}
_MEDIANS = (_COLUMNS["loss band"], _COLUMNS["β"])


def print_summary(folders: Sequence[Path], console: Console) -> None:
    runs = []
    for folder in folders:
        try:
            runs.append(read_run(folder, _GROUPS))
        except (ResultError, FileNotFoundError) as error:
            console.out(f"Left out: {error}")
    comparisons = ANY.comparisons(group_arms(run for run in runs if run.complete))
    for comparison in comparisons:
        console.out(f"\n{describe(comparison, comparisons)}", highlight=False)
        console.print(_table(comparison.arms), crop=False)
    if comparisons:
        console.out(
            "Mean ± 95% interval over seeds. Train: last 100 steps. Band, β: median.\n",
            highlight=False,
        )
    for run in runs:
        for text in run.warnings:
            console.out(f"{run.path.parent.name}: warning: {text}", highlight=False)


def _table(arms: Sequence[Arm]) -> Table:
    cells = {name: [_cell(arm, of) for arm in arms] for name, of in _COLUMNS.items()}
    cells = {name: column for name, column in cells.items() if any(column)}
    numbers = (Column(name, justify="right", overflow="fold") for name in ("seeds", *cells))
    table = Table(
        Column("arm", overflow="fold"), *numbers, box=None, pad_edge=False, padding=(0, 1, 0, 1)
    )
    for (arm, label), *row in zip(labels_of(arms).items(), *cells.values(), strict=True):
        diverged = sum(run.status == "diverged" for run in arm.runs)
        table.add_row(
            Text(label + f" ({diverged} diverged)" * bool(diverged)), str(len(arm.runs)), *row
        )
    return table


def _cell(arm: Arm, statistic: Statistic) -> str:
    with suppress(KeyError):  # not measured
        mean, _, high = t_interval([statistic(run) for run in arm.runs])
        spread = high - mean
        # What a run measured before it diverged is not comparable with a whole run.
        cut_short = any(run.status == "diverged" for run in arm.runs) and statistic in _MEDIANS
        if cut_short or not math.isfinite(mean):
            return "-"
        if not 1e-9 * abs(mean) < spread < math.inf:
            return f"{mean:.3g}"
        if not 1e-3 <= abs(mean) < 1e5:
            return f"{mean:.2g}±{spread:.0e}"
        places = min(3, max(0, 2 - math.floor(math.log10(max(abs(mean), spread, 1)))))
        return f"{mean:.{places}f}±{spread:.{places}f}"
    return ""
