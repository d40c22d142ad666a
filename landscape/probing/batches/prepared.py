"""Batches from a loader, as the loop would hand them to its loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from landscape.probing.batches.loaders import PreparedLoader
from landscape.probing.batches.training_data import Source, TrainingData
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.copies import copy_of


class Preparation:
    """Runs the user's `prepare(batch)` on a disposable copy of the step's state."""

    def __init__(self, prepare: Callable[[Any], Any]) -> None:
        self._prepare = prepare
        self.objective: Objective | None = None
        """That of the step that is being measured."""

    def __call__(self, batch: Any) -> Any:
        assert self.objective is not None
        # Each batch draws on from the one before, and not from the step's random state.
        draws = self.objective.replay.random_state.current()
        with self.objective.model_at():
            draws.restore()
            prepared = copy_of(self._prepare(copy_of(batch)))
            draws = draws.current()
        draws.restore()
        return prepared

    def of_fixed(self, batch: Any) -> Any:
        """One batch, with the same augmentation at every step."""
        return TrainingData(self.of_source([batch])).some(0, 1)[0]

    def of_source(self, source: Source) -> Source:
        """A tracker's `data`, whose batches are prepared as they are read."""
        TrainingData(source)  # refuses what is no source
        if isinstance(source, list | tuple):
            order = lambda step: np.random.default_rng(step).permutation(len(source))  # noqa: E731
            return lambda step: (self(source[index]) for index in order(step))
        if callable(source):
            return lambda step: PreparedLoader(source(step), self)
        return PreparedLoader(source, self)
