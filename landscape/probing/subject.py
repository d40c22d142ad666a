"""A released path, which forwards to `landscape.probing.tracked_model`."""

from landscape.probing.tracked_model import LossFunction
from landscape.probing.tracked_model import TrackedModel as Subject

__all__ = ["LossFunction", "Subject"]
