"""The batches that a metric may draw beside its step's own."""

import random
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import torch

from landscape.errors import InputError
from landscape.probing.batches.data_set import on_data_set
from landscape.probing.batches.held_batches import HeldBatches, hold_still
from landscape.probing.batches.loaders import counted, generators_of
from landscape.probing.batches.sizes import SizeOf
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.randomness import RandomState

Source = Iterable[Any] | Callable[[int], Iterable[Any]]
"""One epoch's batches, or a function that gives them for a step."""


class TrainingData:
    """A tracker's `data`. Its shuffling and augmentation follow from the step alone, and leave the
    loop's as it was.
    """

    def __init__(self, source: Source) -> None:
        is_loader = isinstance(source, Iterable) and not isinstance(source, torch.Tensor | Mapping)
        if isinstance(source, Iterator) or not (is_loader or callable(source)):
            raise InputError(
                "data must be a list of batches, a DataLoader, or a function of the step that "
                f"gives one, not a {type(source).__name__}"
            )
        if getattr(source, "persistent_workers", False):
            raise InputError(
                "a DataLoader with persistent_workers has one iterator, and measuring would "
                "restart the loop's. Pass another loader as data=, without them"
            )
        self._source = source

    def some(self, step: int, count: int) -> Sequence[Any]:
        """At most `count` batches, drawn for this step."""
        if isinstance(self._source, list | tuple):
            order = np.random.default_rng(step).permutation(len(self._source))
            return [self._source[index] for index in order[:count]]
        with self._epoch(step) as batches:
            examples: list[int] = []
            drawn = list(map(copy_of, islice(counted(batches, examples, repeats=True), count)))
        held = HeldBatches(lambda index: copy_of(drawn[index]), len(drawn))
        held.examples = examples[: len(drawn)]
        return held

    def all_for(self, objective: Objective, step: int, size_of: SizeOf) -> Objective:
        """The objective on all the batches."""
        with self._epoch(step) as batches:
            held = hold_still(batches)
        return on_data_set(objective, held, size_of)

    @contextmanager
    def _epoch(self, step: int) -> Iterator[Iterable[Any]]:
        own, seed = generators_of(self._source), zlib.crc32(f"data {step}".encode())
        with RandomState(own).replayed():
            for generator in (torch.default_generator, *own):
                generator.manual_seed(seed)
            np.random.seed(seed)
            random.seed(seed)
            yield self._source(step) if callable(self._source) else self._source
