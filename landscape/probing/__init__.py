"""`Probe` evaluates the loss around one step; `Tracker` decides when, and stores the rows."""

from landscape.probing.measure import Measure, Metric, MetricError
from landscape.probing.objective import Point
from landscape.probing.probe import Probe
from landscape.probing.tracker import Tracker
from landscape.probing.vectors import Vector

__all__ = ["Measure", "Metric", "MetricError", "Point", "Probe", "Tracker", "Vector"]
