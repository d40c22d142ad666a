"""What `landscape.measure` returns: a file's groups and fields, without the step axis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from landscape.results.table import Table


@dataclass(frozen=True, eq=False)
class Measurement(Mapping[str, Any]):
    """One metric's arrays by name: its fields, and each axis's labels.

    Fields named `vector.a` and `vector.b` can also be had together, as the dict `["vector"]`.
    """

    name: str
    table: Table
    """The same as a table of one row."""

    @property
    def attrs(self) -> dict[str, Any]:
        """The metric's settings, and the `mode` and `precision` that it was measured in."""
        return self.table.attrs

    @property
    def axes(self) -> dict[str, tuple[str, ...]]:
        return self.table.axes

    def __getitem__(self, name: str) -> Any:
        fields = self.table.fields
        if name in fields:
            return fields[name][0, ...]
        if name in self.table.labels:
            return self.table.labels[name]
        prefix = f"{name}."
        if parts := {
            key.removeprefix(prefix): self[key] for key in fields if key.startswith(prefix)
        }:
            return parts
        raise KeyError(f"no {name!r} here; there is {', '.join(self._short_names())}")

    def __iter__(self) -> Iterator[str]:
        return iter((*self.table.fields, *self.table.labels))

    def __len__(self) -> int:
        return len(self.table) - 1

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_brief(self[name])}" for name in self._short_names())
        return f"{self.name} ({self.attrs['mode']} mode): {fields}"

    def _short_names(self) -> list[str]:
        return list(dict.fromkeys(name.partition(".")[0] for name in self.table.fields))


@dataclass(frozen=True, eq=False)
class Measurements(Mapping[str, Measurement]):
    """What `measure` returns, by metric: `result["sharpness"]["largest"]` is a NumPy array."""

    groups: dict[str, Measurement]
    mode: str
    """The model's own: `train`, `eval`, or `mixed` if its modules differ."""
    warnings: tuple[str, ...] = ()
    """Why some of the numbers may not be what they claim to be."""

    def __getitem__(self, name: str) -> Measurement:
        if name not in self.groups:
            raise KeyError(f"no {name!r} was measured; there is {', '.join(self.groups)}")
        return self.groups[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    def __repr__(self) -> str:
        doubts = (f"warning: {text}" for text in self.warnings)
        return "\n".join([*map(repr, self.groups.values()), *doubts])


def _brief(values: np.ndarray | dict[str, np.ndarray]) -> str:
    if isinstance(values, dict):
        return f"<{len(values)} arrays>"
    if values.ndim > 1 or values.size > 8:
        return f"<{' × '.join(map(str, values.shape))}>"
    return np.array2string(values, separator=", ", formatter={"float_kind": "{:.5g}".format})
