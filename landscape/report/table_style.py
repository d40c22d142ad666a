"""A table's columns, headings and bold values, from what its author typed."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from landscape.errors import InputError

ARM, SEEDS = "arm", "seeds"
Best = Callable[[Iterable[float]], float]
LOSS_AND_ACCURACY: dict[str, Best] = {
    "train loss": min,
    **dict.fromkeys(("train acc.", "validation acc.", "test acc."), max),
}


@dataclass(frozen=True)
class TableStyle:
    """What the author of a table chose."""

    columns: Sequence[str] = ()
    """In their order; by default, all that a summary has."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """By column. Unlike any other text in the table, they may hold mathematics."""
    best: Mapping[str, Best] = field(default_factory=dict)
    """`min` or `max`, for each column whose best value is set in bold."""

    @property
    def numbers(self) -> list[str] | None:
        """The chosen columns that hold a mean, if any are chosen."""
        return [name for name in self.columns if name not in (ARM, SEEDS)] or None


def table_style(
    names: Sequence[str],
    columns: Sequence[str] = (),
    bold: bool = False,
    lowest: Sequence[str] = (),
    highest: Sequence[str] = (),
) -> TableStyle:
    """The style for the options of `landscape table`. `names` are the columns that there are."""
    known = [ARM, SEEDS, *names]
    chosen: dict[str, str] = {}
    for typed in columns:
        # A column's own name may hold "=", as in "β at m = 1".
        whole = (name for name in known if f"{typed}=".startswith(f"{name}="))
        name = max(whole, key=len, default=typed.partition("=")[0])
        chosen[_column(name, known)] = typed[len(name) + 1 :].strip()
    best = dict(LOSS_AND_ACCURACY) if bold or lowest or highest else {}
    best |= {_column(typed, names): min for typed in lowest}
    best |= {_column(typed, names): max for typed in highest}
    return TableStyle(list(chosen), {name: text for name, text in chosen.items() if text}, best)


def _column(typed: str, names: Sequence[str]) -> str:
    """The column of that name; else the only one that starts with its words, as `test_acc` does."""
    words = _words(typed)
    for matches in (
        [name for name in names if name == typed],
        [name for name in names if _words(name) == words],
        [name for name in names if _words(name)[: len(words)] == words],
    ):
        if len(matches) == 1:
            return matches[0]
    listed = ", ".join(map(repr, matches or names))
    problem = "could be several columns:" if matches else "is no column; there are"
    raise InputError(f"{typed!r} {problem} {listed}")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())
