"""The summary of some arms as CSV, Markdown or LaTeX. A user's text stays text in each."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from functools import partial

from landscape.analysis import Arm, Interval
from landscape.analysis.summary import ArmSummary, Summary, method
from landscape.report.latex import as_latex_text
from landscape.report.table import as_text
from landscape.report.table_style import ARM, SEEDS, TableStyle

_MOST_DECIMALS = 5
_FORMULA = re.compile(r"(\$[^$]+\$)")


def plus_minus(cell: Interval | None) -> str:
    """Mean ± half the interval. Neither is ever rounded away, and the mean keeps two digits."""
    if cell is None:
        return ""
    return "±".join(_rounded(cell)) if math.isfinite(cell.estimate) else "-"


def _rounded(cell: Interval) -> list[str]:
    """The mean, and half the interval if there is one."""
    mean, spread = cell.estimate, cell.high - cell.estimate
    if not 1e-9 * abs(mean) < spread < math.inf:
        return [f"{mean:.3g}"]
    size = math.floor(math.log10(max(abs(mean), spread)))
    places = max(0, 2 - size if size >= 0 else 1 - size)
    while round(spread, places) == 0:
        places += 1
    if places > _MOST_DECIMALS or size >= 5:
        return [f"{mean:.3g}", f"{spread:.0e}"]
    return [f"{mean:.{places}f}", f"{spread:.{places}f}"]


def row_label(row: ArmSummary) -> str:
    """The arm's label, and how many of its runs diverged."""
    return row.label + f" ({row.diverged} diverged)" * bool(row.diverged)


def as_csv(summaries: Sequence[Summary], style: TableStyle) -> str:
    """One table, unrounded. A column's interval is in `NAME low` and `NAME high`."""
    filled = dict.fromkeys(name for summary in summaries for name in summary.columns)
    columns = style.numbers or list(filled)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    arm, seeds, *headings = (style.headings.get(name, name) for name in (ARM, SEEDS, *columns))
    ends = [heading + end for heading in headings for end in ("", " low", " high")]
    writer.writerow(map(_no_formula, [arm, "experiment", "setting", seeds, "diverged", *ends]))
    for summary in summaries:
        for row in summary.rows:
            names = (row.label, summary.comparison.experiment or "", summary.setting)
            numbers = (x for name in columns for x in row.cells.get(name, [math.nan] * 3))
            cells = ("" if math.isnan(x) else repr(float(x)) for x in numbers)
            writer.writerow([*map(_no_formula, names), len(row.arm.runs), row.diverged, *cells])
    return text.getvalue()


def as_markdown(summaries: Sequence[Summary], style: TableStyle) -> str:
    """A table for each summary, with its caption below."""
    parts = []
    for summary in summaries:
        head, *rows = _cells(summary, style, as_text, "**{}**")
        head = [re.sub(r"(?<!\\)\|", r"\\|", heading) for heading in head]  # a formula's bars
        lines = (f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *rows))
        parts += ["\n".join(lines), as_text(_caption(summary, style))]
    return "\n\n".join(parts) + "\n"


def as_latex(summaries: Sequence[Summary], style: TableStyle, booktabs: bool = False) -> str:
    """A `table` for each summary. It needs no package, unless its rules are those of `booktabs`."""
    top, middle, bottom = (
        (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else [r"\hline"] * 3
    )
    tables = []
    for summary in summaries:
        cells = _cells(summary, style, as_latex_text, r"\textbf{{{}}}", minus="−")
        head, *rows = (" & ".join(row) + r" \\" for row in cells)
        caption = as_latex_text(_caption(summary, style))
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"),
            rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
            *(top, head, middle, *rows, bottom, r"\end{tabular}", r"\end{table}"),
        ]
        tables.append("\n".join(lines))
    return "\n\n".join(tables) + "\n"


FORMATS: dict[str, Callable[[Sequence[Summary], TableStyle], str]] = {
    "markdown": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
    "booktabs": partial(as_latex, booktabs=True),
}


def _cells(
    summary: Summary, style: TableStyle, escape: Callable[[str], str], bold: str, minus: str = "-"
) -> list[list[str]]:
    """The headings, and then the rows."""

    def cell(row: ArmSummary, name: str) -> str:
        if name == SEEDS:
            return str(len(row.arm.runs))
        text = escape(re.sub(r"^-(?=\d)", minus, plus_minus(row.cells.get(name))))
        return bold.format(text) if row.arm in _best(summary, style, name) else text

    def heading(name: str) -> str:
        parts = _FORMULA.split(style.headings[name]) if name in style.headings else [name]
        # Between dots, the spaces beside a formula outlast the escaping.
        parts[::2] = (escape(f".{part}.")[1:-1] for part in parts[::2])
        return "".join(parts)

    names = _shown(summary, style)
    rows = ([escape(row_label(row)), *(cell(row, name) for name in names)] for row in summary.rows)
    return [list(map(heading, [ARM, *names])), *rows]


def _shown(summary: Summary, style: TableStyle) -> list[str]:
    """The columns after the arm's. Seeds that were not chosen are left to the caption, if equal."""
    if style.numbers is None:
        return [SEEDS, *summary.columns]
    chosen = [name for name in style.columns if name in (SEEDS, *summary.columns)]
    are_equal = len({len(row.arm.runs) for row in summary.rows}) == 1
    return chosen if SEEDS in chosen or are_equal else [SEEDS, *chosen]


def _best(summary: Summary, style: TableStyle, name: str) -> list[Arm]:
    """The arm with the best mean, and any whose mean is printed as the same number."""
    cells = {row.arm: row.cells[name] for row in summary.rows if name in row.cells}
    finite = {arm: cell for arm, cell in cells.items() if math.isfinite(cell.estimate)}
    if name not in style.best or len(cells) < 2 or not finite:
        return []
    best = style.best[name](cell.estimate for cell in finite.values())
    printed = {arm: float(_rounded(cell)[0]) for arm, cell in finite.items()}
    winning = {printed[arm] for arm, cell in finite.items() if cell.estimate == best}
    return [arm for arm in finite if printed[arm] in winning]


def _caption(summary: Summary, style: TableStyle) -> str:
    count = len(summary.rows[0].arm.runs)
    seeds = f"; {count} seed{'s' * (count > 1)} per arm" * (SEEDS not in _shown(summary, style))
    has_bold = any(_best(summary, style, name) for name in summary.columns)
    bold = ["Bold: the best mean, whether or not the intervals overlap."] * has_bold
    runs = f"Runs: {summary.setting}{seeds}."
    return " ".join([runs, method(summary.columns), *bold, *summary.notes])


def _no_formula(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = " ".join(text.splitlines())
    return f"'{text}" if re.match(r"\s*[=+@-]", text) else text
