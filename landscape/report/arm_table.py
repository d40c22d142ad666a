"""The summary of some arms as CSV, Markdown or LaTeX. A user's text stays text in each."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Sequence

from landscape.analysis import Interval
from landscape.analysis.summary import METHOD, ArmSummary, Summary
from landscape.report.table import as_text, markdown_table

_MOST_DECIMALS = 5
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # at a row's start, \\ would take them as its own
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "{''}"},
    **{"±": r"$\pm$", "×": r"$\times$", "÷": r"$\div$", "−": "$-$", "∞": r"$\infty$"},
    **{"ℓ": r"$\ell$", "λ": r"$\lambda$", "≤": r"$\leq$", "≥": r"$\geq$", "∇": r"$\nabla$"},
    **{"Λ": r"$\Lambda$", "ο": "o", "ς": r"$\varsigma$", "‖": r"$\|$"},
}


def plus_minus(cell: Interval | None) -> str:
    """Mean ± half the interval. Neither is ever rounded away, and the mean keeps two digits."""
    if cell is None:
        return ""
    mean, spread = cell.estimate, cell.high - cell.estimate
    if not math.isfinite(mean):
        return "-"
    if not 1e-9 * abs(mean) < spread < math.inf:
        return f"{mean:.3g}"
    size = math.floor(math.log10(max(abs(mean), spread)))
    places = max(0, 2 - size if size >= 0 else 1 - size)
    while round(spread, places) == 0:
        places += 1
    if places > _MOST_DECIMALS or size >= 5:
        return f"{mean:.3g}±{spread:.0e}"
    return f"{mean:.{places}f}±{spread:.{places}f}"


def row_label(row: ArmSummary) -> str:
    return row.label + f" ({row.diverged} diverged)" * bool(row.diverged)


def as_csv(summaries: Sequence[Summary]) -> str:
    """One table, unrounded. A column's interval is in `NAME low` and `NAME high`."""
    columns = list(dict.fromkeys(name for summary in summaries for name in summary.columns))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    ends = [_no_formula(name + end) for name in columns for end in ("", " low", " high")]
    writer.writerow(["arm", "experiment", "setting", "seeds", "diverged", *ends])
    for summary in summaries:
        for row in summary.rows:
            names = (row.label, summary.comparison.experiment or "", summary.setting)
            numbers = (x for name in columns for x in row.cells.get(name, [math.nan] * 3))
            cells = ("" if math.isnan(x) else repr(float(x)) for x in numbers)
            writer.writerow([*map(_no_formula, names), len(row.arm.runs), row.diverged, *cells])
    return text.getvalue()


def as_markdown(summaries: Sequence[Summary]) -> str:
    parts = []
    for summary in summaries:
        head, *rows = _cells(summary)
        parts += [markdown_table(list(map(as_text, head)), rows), as_text(_caption(summary))]
    return "\n\n".join(parts) + "\n"


def as_latex(summaries: Sequence[Summary]) -> str:
    """A `table` for each summary. It needs no package."""
    tables = []
    for summary in summaries:
        head, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in _cells(summary))
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{_latex(_caption(summary))}}}"),
            rf"\begin{{tabular}}{{l{'r' * (1 + len(summary.columns))}}}",
            *(r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}", r"\end{table}"),
        ]
        tables.append("\n".join(lines))
    return "\n\n".join(tables) + "\n"


FORMATS: dict[str, Callable[[Sequence[Summary]], str]] = {
    "markdown": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
}


def _cells(summary: Summary) -> list[list[str]]:
    rows = [
        [
            row_label(row),
            str(len(row.arm.runs)),
            *(plus_minus(row.cells.get(name)) for name in summary.columns),
        ]
        for row in summary.rows
    ]
    return [["arm", "seeds", *summary.columns], *rows]


def _caption(summary: Summary) -> str:
    return " ".join([f"Runs: {summary.setting}.", METHOD, *summary.notes])


def _no_formula(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = " ".join(text.splitlines())
    return f"'{text}" if re.match(r"\s*[=+@-]", text) else text


def _latex(text: str) -> str:
    return "".join(map(_latex_sign, " ".join(text.split())))


def _latex_sign(sign: str) -> str:
    if sign in _LATEX:
        return _LATEX[sign]
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(sign, ""))
    if greek and greek[1] == "SMALL":
        return f"$\\{greek[2].lower()}$"
    return f"$\\{greek[2].capitalize()}$" if greek and sign in "ΓΔΘΞΠΣΦΨΩ" else sign
