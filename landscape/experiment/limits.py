"""Sizes far above real use, which are refused before they take all the time or memory there is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from landscape.errors import InputError
from landscape.memory import is_out_of_memory

MOST_RUNS = 10_000
MOST_PARAMETERS = 10**9
MOST_SURFACE_POINTS = 10**6
_MOST = {"threads": 4096, "train.steps": 10**9}
# These hold for what is built in. Your own code may count in other units.
_MOST_BUILT_IN = {
    "model.depth": 10_000,
    "model.width": 10**6,
    "data.size": 10_000,
    "data.length": 10**6,
}
_MOST_IN_A_METRIC = 10**6


def check_at_most(what: str, count: float, most: int) -> None:
    """Refuse a `count` of `what` that is above `most`."""
    if count > most:
        raise InputError(f"{what} is {count:,}, and the limit is {most:,}")


def check_runs(count: int) -> None:
    """Refuse a sweep of too many runs."""
    if count > MOST_RUNS:
        raise InputError(f"the sweep has more than {MOST_RUNS:,} runs, which is the limit")


def check_surface(what: str, points: Any, dimensions: Any) -> None:
    """Refuse a surface of too many points."""
    if type(points) is int and dimensions in (1, 2):
        check_at_most(f"the number of points in {what}", points**dimensions, MOST_SURFACE_POINTS)


def check_sizes(config: dict[str, Any]) -> None:
    """Refuse a config with any size above its limit."""
    for key, most in (_MOST | _MOST_BUILT_IN).items():
        group, _, last = key.rpartition(".")
        node = config[group] if group else config
        if (key in _MOST or is_built_in(node)) and type(node.get(last)) in (int, float):
            check_at_most(key, node[last], most)
    for name, metric in config["metrics"].items():
        if is_built_in(metric):
            _check_metric(f"metrics.{name}", metric)


def _check_metric(name: str, metric: dict[str, Any]) -> None:
    for key, value in metric.items():
        if type(value) in (int, list) and key not in ("every", "seed"):
            count = value if type(value) is int else len(value)
            check_at_most(f"{name}.{key}", count, _MOST_IN_A_METRIC)
    if metric["_target_"].endswith(("Surface", "Plane")):
        check_surface(name, metric.get("points"), metric.get("dimensions", 2))
    if type(metric.get("nodes")) is type(metric.get("samples")) is int:
        check_at_most(
            f"{name}.nodes × samples", metric["nodes"] * metric["samples"], _MOST_IN_A_METRIC
        )


def is_built_in(node: dict[str, Any]) -> bool:
    """Whether the node's `_target_` is landscape's own."""
    return str(node.get("_target_")).startswith("landscape.")


@contextmanager
def refusing_what_does_not_fit(what: str) -> Iterator[None]:
    """Report running out of memory in the block as a fault of `what`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(f"{what} does not fit into this machine's memory") from None
