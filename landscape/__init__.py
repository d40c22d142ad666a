"""Measure the loss landscape along a training path, without changing that path."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from landscape import moved
from landscape.errors import MismatchWarning

if TYPE_CHECKING:
    from landscape.plotting.checkpoint import plot
    from landscape.probing import Measure, MetricError, Probe, Tracker
    from landscape.probing.checkpoint import measure
    from landscape.results import labelled, open_run

__all__ = [
    "Measure",
    "MetricError",
    "MismatchWarning",
    "Probe",
    "Tracker",
    "labelled",
    "measure",
    "open_run",
    "plot",
]

moved.install()


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading results never loads torch.
    if name not in __all__:
        raise AttributeError(f"module 'landscape' has no attribute {name!r}")
    homes = {
        "labelled": "results",
        "open_run": "results",
        "measure": "probing.checkpoint",
        "plot": "plotting.checkpoint",
    }
    home = homes.get(name, "probing")
    return getattr(import_module(f"landscape.{home}"), name)
