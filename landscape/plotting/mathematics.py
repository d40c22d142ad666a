"""Typeset the `$...$` that a figure's author wrote, and none that came with the runs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import Formatter

from landscape.analysis import Arm

_FORMULA = re.compile(r"(?<!\\)\$.*?(?<!\\)\$")


def escape_data(figure: Figure, arms: Sequence[Arm]) -> None:
    """Escape the dollar signs of whatever text the figure has from these arms.

    A script may put such text anywhere, so it is recognised by its content.
    """
    texts = sorted({t for t in _texts(map(_contents, arms)) if "$" in t != "$"}, key=len)[::-1]
    if not texts:
        return
    whole = re.compile("|".join(map(re.escape, texts)))

    def if_from_data(formula: re.Match[str]) -> str:
        return _escaped(formula) if any(formula[0] in text for text in texts) else formula[0]

    def escape(label: str) -> str:
        # The second pass is for a text that was shortened or wrapped.
        return _FORMULA.sub(if_from_data, whole.sub(_escaped, label))

    for text in set(figure.findobj(Text)):
        if text.get_parse_math():
            text.set_text(escape(text.get_text()))
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        if not isinstance(formatter := axis.get_major_formatter(), _EscapedTicks):  # if shared
            axis.set_major_formatter(_EscapedTicks(formatter, escape))


class _EscapedTicks(Formatter):
    """Tick labels are made anew for each drawing."""

    def __init__(self, formatter: Formatter, escape: Callable[[str], str]) -> None:
        self._formatter, self._escape = formatter, escape

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._escape(str(self._formatter(x, pos)))

    def set_locs(self, locs: Any) -> None:
        self._formatter.set_locs(locs)

    def get_offset(self) -> str:
        return self._formatter.get_offset()


def _escaped(match: re.Match[str]) -> str:
    return match[0].replace("$", r"\$")


def _contents(arm: Arm) -> Iterator[Any]:
    yield arm.study.labels, arm.study.keys
    for run in (*arm.runs, *arm.unfinished):
        yield str(run.path), run.config, run.provenance.get("data"), list(run)
        for table in run.values():
            named = [names.tolist() for names in table.labels.values() if names.dtype.kind in "UO"]
            yield list(table), table.attrs, named


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple | Iterator):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _texts(item)
