"""`Probe` evaluates the loss around one step; `Tracker` decides when, and stores the rows."""

from landscape.probing.curvature.operator import CurvatureOperator
from landscape.probing.metric import Measure, Metric, MetricError
from landscape.probing.open_step import OpenStep
from landscape.probing.placement.vectors import Vector
from landscape.probing.probe import Probe
from landscape.probing.rays import Change
from landscape.probing.recording.feed import Row
from landscape.probing.replay.objective import Point
from landscape.probing.stability_rules import StabilityLimit
from landscape.probing.standalone import probe_at
from landscape.probing.tensors.copies import tensors_in
from landscape.probing.tracker import Tracker

__all__ = [
    "Change",
    "CurvatureOperator",
    "Measure",
    "Metric",
    "MetricError",
    "OpenStep",
    "Point",
    "Probe",
    "Row",
    "StabilityLimit",
    "Tracker",
    "Vector",
    "probe_at",
    "tensors_in",
]
