"""`Probe` evaluates the loss around one step; `Tracker` decides when, and stores the rows."""

from landscape.probing.copies import tensors_in
from landscape.probing.feed import Row
from landscape.probing.metric import Measure, Metric, MetricError
from landscape.probing.objective import Point
from landscape.probing.open_step import OpenStep
from landscape.probing.probe import Probe
from landscape.probing.rays import Change
from landscape.probing.tracker import Tracker
from landscape.probing.vectors import Vector

__all__ = [
    "Change",
    "Measure",
    "Metric",
    "MetricError",
    "OpenStep",
    "Point",
    "Probe",
    "Row",
    "Tracker",
    "Vector",
    "tensors_in",
]
