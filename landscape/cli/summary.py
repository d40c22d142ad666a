"""The table that compares a sweep's arms."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from landscape.analysis import StudyFolder, group_arms
from landscape.analysis.earlier_releases import as_of_today
from landscape.analysis.summary import Summary, method, summarise
from landscape.errors import InputError
from landscape.report.arm_table import plus_minus, row_label
from landscape.results import ResultError
from landscape.results.run import read_run

_GAP = 2


def print_summary(
    folders: Sequence[Path], console: Console, study: StudyFolder | None = None
) -> None:
    """Print the table of the complete runs among `folders`, and their warnings."""
    runs = []
    for folder in folders:
        try:
            runs.append(as_of_today(read_run(folder)))
        except (ResultError, FileNotFoundError) as error:
            console.out(f"Left out: {error}")
    try:
        summaries = summarise(group_arms((run for run in runs if run.complete), study))
    except InputError as error:  # the runs are stored, so the sweep has not failed
        console.out(f"No summary: {error}", highlight=False)
        summaries = []
    for summary in summaries:
        console.out(f"\n{summary.setting}", highlight=False)
        for table in _tables(summary, console.width):
            console.print(table, crop=False)
        for note in summary.notes:
            console.out(note, highlight=False)
    if summaries:
        columns = {name for summary in summaries for name in summary.columns}
        console.out(f"{method(columns)}\n", highlight=False)
    for run in runs:
        for text in run.warnings:
            console.out(f"{run.path.parent.name}: warning: {text}", highlight=False)


def _tables(summary: Summary, width: int) -> Iterator[Table]:
    """Columns that do not fit go into a further table."""
    labels = [row_label(row) for row in summary.rows]
    room = width - min(max(map(cell_len, ["arm", *labels])), width // 2)
    columns = [["seeds", *(str(len(row.arm.runs)) for row in summary.rows)]]
    columns += [
        [n, *(plus_minus(row.cells.get(n)) for row in summary.rows)] for n in summary.columns
    ]
    while columns:
        shown = [columns.pop(0)]
        while columns and sum(max(map(cell_len, c)) + _GAP for c in [*shown, columns[0]]) <= room:
            shown.append(columns.pop(0))
        numbers = (Column(Text(column[0]), justify="right", overflow="fold") for column in shown)
        table = Table(Column("arm", overflow="fold"), *numbers, box=None, pad_edge=False)
        for cells in zip(labels, *(column[1:] for column in shown), strict=True):
            table.add_row(*map(Text, cells))
        yield table
