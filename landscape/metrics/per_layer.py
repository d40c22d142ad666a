"""One value for each layer, in the place of one for the whole model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from landscape.probing import Probe
from landscape.results import labelled
from landscape.results.rows import as_row


def by_module(names: Iterable[str]) -> dict[str, list[str]]:
    """Parameters' names, by the module that holds them."""
    owned = defaultdict(list)
    for name in names:
        owned[name.rpartition(".")[0] or name].append(name)
    return dict(owned)


def layer_parameters(probe: Probe, layers: Sequence[str] | None) -> dict[str, list[str]]:
    """The names of each layer's trained parameters.

    The layers are those that `layers` names or matches, or else each module that holds parameters.
    """
    if layers is None:
        return by_module(probe.params)
    trained = probe.params_in(layers)
    groups = {
        name: [name] if name in trained else probe.parameters_of(probe.module(name))
        for name in probe.matching(layers, parameters=True)
    }
    return {name: own for name, own in groups.items() if own}


def stacked(rows: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The layers' rows as one, whose fields have `layer` as their first axis."""
    tables = [as_row(0, row, {}) for row in rows.values()]
    result = {}
    for field, like in {field: table for table in tables for field in table.fields}.items():
        missing = np.full(like[field][0].shape, np.nan)
        values = [table[field][0] if field in table.fields else missing for table in tables]
        axes = {axis: like.labels[axis] for axis in like.axes[field]}
        result[field] = labelled(np.stack(values), layer=list(rows), **axes)
    return result
