"""Measure the loss landscape along a training path, without changing that path."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landscape.errors import MismatchWarning

if TYPE_CHECKING:
    from landscape.plotting.checkpoint import plot
    from landscape.probing import Measure, MetricError, Probe, Tracker
    from landscape.probing.measure import measure
    from landscape.probing.operators import curvature_operator
    from landscape.results import labelled, open_run

__all__ = [
    "Measure",
    "MetricError",
    "MismatchWarning",
    "Probe",
    "Tracker",
    "curvature_operator",
    "labelled",
    "measure",
    "open_run",
    "plot",
]

if not Path(__path__[0], "conf").is_dir():  # a checkout has conf/ and paper_figures/ beside this
    __path__.append(str(Path(__path__[0]).parent))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading results never loads torch.
    if name not in __all__:
        raise AttributeError(f"module 'landscape' has no attribute {name!r}")
    homes = {
        "labelled": "results",
        "open_run": "results",
        "curvature_operator": "probing.operators",
        "measure": "probing.measure",
        "plot": "plotting.checkpoint",
    }
    home = homes.get(name, "probing")
    return getattr(import_module(f"landscape.{home}"), name)
