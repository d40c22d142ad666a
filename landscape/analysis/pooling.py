"""What may be averaged together: one network, measured in one direction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from landscape.analysis.configs import signature
from landscape.results import Run, Table
from landscape.results.directions import ALONG_THE_UPDATE, trains_by_plain_sgd

# Numbers from tables that differ in one of these are not comparable.
_SETTINGS = ("metric", "multiples", "mode", "batch")
_TOLERANCE = 1e-3  # relative: other hardware rounds differently, and an update magnifies that


def settings_of(table: Table) -> str:
    """Equal for tables whose numbers mean the same, if their directions agree."""
    labels = {axis: table.labels[axis].tolist() for axis in {"layer"} & table.labels.keys()}
    return signature([[table.attrs.get(key) for key in _SETTINGS], labels])


def directions_of(run: Run, group: str) -> set[str]:
    """What the group's direction can be called. A step of plain SGD is both."""
    attrs = run[group].attrs
    direction = str(attrs.get("direction", "gradient"))
    if attrs.get(ALONG_THE_UPDATE) is True:
        return {"update", direction}
    is_of_the_step = attrs.get("batch") == "step" and attrs.get("mode") != "eval"
    is_plain = "arm" in run.provenance and trains_by_plain_sgd(run.config) and is_of_the_step
    return {"update", direction} if is_plain else {direction}


def are_comparable(runs: Iterable[Run], group: str) -> bool:
    """Whether the numbers of this group mean the same in all the runs that have it."""
    having = [run for run in runs if group in run]
    return len({settings_of(run[group]) for run in having}) <= 1 and _share_direction(having, group)


def by_direction(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """One arm's runs, apart if they looked along different directions."""
    groups = {group for run in runs for group in run}
    split = sorted(g for g in groups if not _share_direction([r for r in runs if g in r], g))
    parts = defaultdict(list)
    for run in runs:
        names = (directions_of(run, group) for group in split if group in run)
        parts[
            ", ".join(dict.fromkeys("update" if "update" in n else min(n) for n in names))
        ].append(run)
    return parts


def by_network(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """One arm's runs, apart if an edit of the user's code changed what they compute."""
    by_code = defaultdict(list)
    for run in runs:
        by_code[signature(run.provenance.get("code"))].append(run)
    parts: list[list[Run]] = []
    for same_code in by_code.values():
        alike = (part for part in parts if not _differ(_network(part), _network(same_code)))
        if (part := next(alike, None)) is None:
            parts.append(part := [])
        part += same_code
    parts.sort(key=lambda part: min(str(run.provenance.get("time")) for run in part))
    return {f"version {number}": part for number, part in enumerate(parts, 1)}


def is_unverified(runs: Sequence[Run]) -> bool:
    """Whether the runs had different code, and do not say whether that changed the network."""
    by_code = defaultdict(list)
    for run in runs:
        by_code[signature(run.provenance.get("code"))].append(run)
    return len(by_code) > 1 and not all(map(_network, by_code.values()))


def _share_direction(runs: Sequence[Run], group: str) -> bool:
    return len(runs) < 2 or bool(set.intersection(*(directions_of(run, group) for run in runs)))


def _network(runs: Sequence[Run]) -> dict[str, Any]:
    """The numbers that these runs' code gives at seed 0. Of an earlier release, its own losses."""
    for run in runs:
        if network := run.provenance.get("network"):
            return network
    for run in runs:
        if run.config.get("seed") == 0 and "train" in run and "loss" in run["train"]:
            return {"losses": run["train"]["loss"][:3].tolist()}
    return {}


def _differ(one: dict[str, Any], other: dict[str, Any]) -> bool:
    for key in one.keys() & other.keys():
        a, b = np.array(one[key], dtype=float), np.array(other[key], dtype=float)
        tolerance = 0 if key == "sizes" else _TOLERANCE
        if a.shape != b.shape or not np.allclose(a, b, tolerance, 0, equal_nan=True):
            return True
    return False
