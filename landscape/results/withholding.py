"""A number that failed a check is no result: it reads as NaN, and is kept under another name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from landscape.results.rows import Labelled, as_row
from landscape.results.table import UNCHECKED, Table, column

WITHHELD = "The values concerned read as NaN, and are kept in the fields `unchecked.*`"
"""Ends the warning of every failed check."""
_ABOUT_THE_COMPUTATION = ("converged", "products")


def withhold(table: Table, failed: Mapping[str, ArrayLike]) -> Table:
    """The table with NaN wherever a field's mask in `failed` is true."""
    fields, axes = dict(table.fields), dict(table.axes)
    for name, mask in failed.items():
        values = table[name]
        if (where := np.logical_and(mask, ~np.isnan(values))).any():
            fields[UNCHECKED + name] = np.where(where, values, column(table, UNCHECKED + name))
            fields[name], axes[UNCHECKED + name] = np.where(where, np.nan, values), axes[name]
    return replace(table, fields=fields, axes=axes)


def withhold_rows(table: Table, rows: ArrayLike = True, but: tuple[str, ...] = ()) -> Table:
    """Withhold every result of these rows, `but` those of some fields."""
    names = (name for name in table.measured if name not in (*_ABOUT_THE_COMPUTATION, *but))
    by_row = {name: np.reshape(rows, (-1, *[1] * len(table.axes[name]))) for name in names}
    return withhold(table, by_row)


def withhold_in(result: Mapping[str, Any], failed: Mapping[str, ArrayLike]) -> dict[str, Any]:
    """`withhold`, for the dict that a metric returns."""
    row = withhold(as_row(0, result, {}), failed)
    return {
        name: Labelled(values[0], {axis: row.labels[axis] for axis in row.axes[name]})
        if row.axes[name]
        else values[0]
        for name, values in row.fields.items()
    }
