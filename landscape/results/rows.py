"""Turn what a metric returns into a row that can be stored, or say why it cannot be."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from landscape.results.table import Table


@dataclass(frozen=True)
class Labelled:
    """An array with a name and labels for each of its axes."""

    values: Any
    axes: dict[str, Any]


def labelled(values: Any, /, **axes: Sequence[Any] | np.ndarray | None) -> Labelled:
    """Name an array's axes, in order: `labelled(norms, layer=names)`. `None` counts from 0."""
    return Labelled(values, axes)


def check_name(name: Any, kind: str) -> None:
    """Refuse what HDF5 would read as a path."""
    if not isinstance(name, str) or name in ("", ".") or "/" in name or not _is_storable(name):
        raise ValueError(f"{name!r} cannot name {kind}: use some text without '/'")


def _is_storable(text: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", text)


def as_row(step: int, result: Any, attrs: Mapping[str, Any]) -> Table:
    """A table of one row. A result that is not a dict becomes the field `value`."""
    named = result if isinstance(result, Mapping) else {"value": result}
    if not named:
        raise ValueError("there are no fields to store")
    row = Table(np.array([step], dtype=np.int64), {}, {}, {}, dict(attrs))
    for name, value in named.items():
        check_name(name, "a field")
        if isinstance(value, Mapping):
            value = labelled(list(value.values()), name=list(value))
        values = _numbers(name, value.values if isinstance(value, Labelled) else value)
        unnamed = {f"{name}_axis{index}": None for index in range(values.ndim)}
        axes = value.axes if isinstance(value, Labelled) else unnamed
        if len(axes) != values.ndim:
            raise ValueError(f"{name!r} has shape {values.shape}, but the axes {list(axes)}")
        for (axis, given), length in zip(axes.items(), values.shape, strict=True):
            labels = _labels(axis, given, length)
            if not np.array_equal(row.labels.setdefault(axis, labels), labels):
                raise ValueError(f"the axis {axis!r} has different labels in different fields")
        row.fields[name], row.axes[name] = values[np.newaxis], tuple(axes)
    names = list(row)
    if len(set(names)) < len(names):
        raise ValueError(f"'step', the fields and the axes need different names, not {names}")
    return row


def conform(row: Table, layout: Table) -> Table:
    """The row laid out as its group's earlier rows are.

    Text labels may come in any order, and one that is missing, such as a skipped layer, is NaN.
    """
    if {n: row.axes[n] for n in row.measured} != {n: layout.axes[n] for n in layout.measured}:
        raise ValueError(f"the fields changed from {_shapes(layout)} to {_shapes(row)}")
    for axis, known in layout.labels.items():
        labels = row.labels[axis]
        if np.array_equal(labels, known):
            continue
        if labels.dtype.kind != "U" or not set(labels) <= set(known):
            change = (
                f"its labels from {known.tolist()} to {labels.tolist()}"
                if len(labels) == len(known) or labels.dtype.kind == "U"
                else f"the shape from {_shapes(layout)} to {_shapes(row)}"
            )
            raise ValueError(f"the axis {axis!r} changed {change}")
        row = _reindexed(row, axis, known)
    return row


def _reindexed(row: Table, axis: str, labels: np.ndarray) -> Table:
    places = {label: index for index, label in enumerate(row.labels[axis])}
    order = np.array([places.get(label, -1) for label in labels])
    fields = dict(row.fields)
    for name in (name for name, axes in row.axes.items() if axis in axes):
        position = 1 + row.axes[name].index(axis)
        values = np.moveaxis(fields[name], position, -1)[..., order]
        if (order < 0).any():
            values = np.where(order < 0, np.nan, values)
        fields[name] = np.moveaxis(values, -1, position)
    return replace(row, fields=fields, labels=row.labels | {axis: labels})


def _shapes(table: Table) -> dict[str, tuple[int, ...]]:
    return {name: table[name].shape[1:] for name in table.measured}


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        values = np.array(_without_tensors(value))
    except ValueError:
        raise ValueError(f"the parts of {name!r} differ in shape") from None
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name!r} is {value!r:.60}; only real numbers and arrays can be stored")
    if values.size == 0:
        raise ValueError(f"{name!r} is empty")
    return values


def _without_tensors(value: Any) -> Any:
    if hasattr(value, "detach"):
        value = getattr(value, "full_tensor", lambda: value)().detach().cpu()  # a DTensor's
        narrow = value.is_floating_point() and value.element_size() < 4  # NumPy has no bfloat16
        return (value.float() if narrow else value).numpy()
    if isinstance(value, list | tuple):
        return [_without_tensors(item) for item in value]
    return value


def _labels(axis: str, given: Any, length: int) -> np.ndarray:
    check_name(axis, "an axis")
    labels = np.arange(length) if given is None else np.array(_without_tensors(given))
    if labels.shape != (length,) or labels.dtype.kind not in "iufU":
        raise ValueError(f"the axis {axis!r} needs {length} numbers or names, not {given!r:.60}")
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise ValueError(f"the axis {axis!r} has NaN for a label")
    if labels.dtype.kind == "U" and not _is_storable("".join(map(str, labels))):
        raise ValueError(f"the axis {axis!r} has a label that is not valid text")
    if len(set(labels.tolist())) < length:
        raise ValueError(f"the axis {axis!r} repeats a label")
    return labels
