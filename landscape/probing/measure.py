"""A released path, which forwards to `landscape.probing.metric`."""

from landscape.probing.metric import Measure, Metric, MetricError
from landscape.probing.metric import check_interval as check_spacing

__all__ = ["Measure", "Metric", "MetricError", "check_spacing"]
