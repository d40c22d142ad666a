"""One group of a result file, in memory."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas

UNCHECKED = "unchecked."
"""The field `unchecked.NAME` holds what was computed wherever `NAME` failed a check."""
_MOST_ROWS_IN_A_FRAME = 20_000_000


@dataclass(frozen=True, eq=False)
class Table(Mapping[str, np.ndarray]):
    """Arrays by name: `step`, each field with one row per step, and each axis's labels."""

    step: np.ndarray
    fields: dict[str, np.ndarray]
    axes: dict[str, tuple[str, ...]]
    """For each field, the names of its axes after `step`."""
    labels: dict[str, np.ndarray]
    attrs: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> np.ndarray:
        arrays = {"step": self.step, **self.fields, **self.labels}
        if name not in arrays:
            raise KeyError(f"no {name!r} here; there is {', '.join(arrays)}")
        return arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(("step", *self.fields, *self.labels))

    def __len__(self) -> int:
        return 1 + len(self.fields) + len(self.labels)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}{list(axes) or ''}" for name, axes in self.axes.items())
        return f"<Table of {len(self.step)} steps: {fields}>"

    def to_frame(self, *fields: str) -> "pandas.DataFrame":
        """A row for each step and each label of the fields' axes; by default of all fields.

        A field is repeated along the axes that it lacks.
        """
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_frame() needs pandas: pip install pandas") from error
        if unknown := [name for name in fields if name not in self.fields]:
            raise KeyError(f"no field {unknown[0]!r} here; there is {', '.join(self.fields)}")
        fields = fields or tuple(self.fields)
        axes = ["step", *dict.fromkeys(axis for name in fields for axis in self.axes[name])]
        shape = [len(self[axis]) for axis in axes]
        if math.prod(shape) > _MOST_ROWS_IN_A_FRAME and len(axes) > 1:
            raise ValueError(
                f"the frame would have {math.prod(shape):,} rows; name fewer of the fields "
                f"{', '.join(fields)}"
            )
        rows = dict(zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True))
        columns = {axis: self[axis][rows[axis]] for axis in axes}
        for name in fields:
            columns[name] = self.fields[name][tuple(rows[a] for a in ("step", *self.axes[name]))]
        return pandas.DataFrame(columns)

    @property
    def measured(self) -> list[str]:
        """The names of the fields, without the `unchecked.` ones."""
        return [name for name in self.fields if not name.startswith(UNCHECKED)]

    def withheld(self, *fields: str) -> np.ndarray:
        """For each row, whether a value of these fields, by default of any, failed a check."""
        failed = np.zeros(len(self.step), dtype=bool)
        for name in fields or self.measured:
            if (computed := self.fields.get(UNCHECKED + name)) is not None:
                failed |= ~np.isnan(computed).all(axis=tuple(range(1, computed.ndim)))
        return failed

    def select(self, rows: np.ndarray | slice) -> "Table":
        """The same table with only these rows."""
        fields = {name: values[rows] for name, values in self.fields.items()}
        return replace(self, step=self.step[rows], fields=fields)


def concatenate(tables: Sequence[Table]) -> Table:
    """Tables of one layout, one after another."""
    axes = {name: own for table in tables for name, own in table.axes.items()}
    return replace(
        tables[-1],
        step=np.concatenate([table.step for table in tables]),
        fields={name: np.concatenate([column(t, name) for t in tables]) for name in axes},
        axes=axes,
        attrs=merged_attrs([table.attrs for table in tables]),
    )


def column(table: Table, name: str) -> np.ndarray:
    """`table[name]`. Rows that passed every check have no `unchecked.` fields, and give NaN."""
    if name.startswith(UNCHECKED) and name not in table.fields:
        return np.full(table[name.removeprefix(UNCHECKED)].shape, np.nan, dtype=np.float32)
    return table[name]


def merged_attrs(all_attrs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Attributes that are true of every row: one whose value has changed reads `varies`."""
    merged: dict[str, Any] = {}
    for attrs in all_attrs:
        for key, value in attrs.items():
            merged[key] = value if same(merged.get(key, value), value) else "varies"
    return merged


def same(one: Any, other: Any) -> bool:
    """Whether two JSON values are equal, NaN being equal to itself."""
    return one == other or json.dumps(one) == json.dumps(other)
