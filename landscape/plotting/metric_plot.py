"""The declaration of a metric's default plot."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from landscape.plotting import metrics


@dataclass(frozen=True)
class MetricPlot:
    """Drawn for each group that the metric wrote, whatever the group is called."""

    metric: str
    """The name of the metric's class or function, as in the group's `metric` attribute."""
    draw: Callable[..., None] | None
    """`draw(sheet, comparison, group)`; `None` for a panel or more for each field."""
    title: str
    draw_one: Callable[..., None] | None = None
    """`draw_one(canvas, entries)`, for results of `landscape.measure`."""


def built_in_plots() -> dict[str, MetricPlot]:
    """By metric."""
    names = (module.name for module in pkgutil.iter_modules(metrics.__path__))
    plots = (import_module(f"{metrics.__name__}.{name}").PLOT for name in names)
    return {plot.metric: plot for plot in plots}
