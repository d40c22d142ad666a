"""What a `DataLoader` knows about its batches."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from landscape.probing.tensors.scopes import temporarily


@dataclass(frozen=True)
class PreparedLoader:
    """A loader whose batches each go through `prepare`."""

    loader: Iterable[Any]
    prepare: Callable[[Any], Any]

    def __iter__(self) -> Iterator[Any]:
        return map(self.prepare, self.loader)


def generators_of(loader: Any) -> list[Any]:
    """Those of its own that a `DataLoader` shuffles with."""
    loader = loader.loader if isinstance(loader, PreparedLoader) else loader
    found = (getattr(holder, "generator", None) for holder in (loader, *_samplers(loader)))
    return [generator for generator in found if hasattr(generator, "get_state")]


def counted(loader: Any, counts: list[int], repeats: bool = False) -> Iterator[Any]:
    """The loader's batches. If it knows their numbers of examples, they are added to `counts`.

    Args:
        repeats: Keep the examples that a distributed sampler repeats, to give each rank as many.
    """
    if isinstance(loader, PreparedLoader):
        yield from map(loader.prepare, counted(loader.loader, counts, repeats))
        return
    is_plain = isinstance(loader, DataLoader) and type(loader).__iter__ is DataLoader.__iter__
    if is_plain and not isinstance(loader.dataset, IterableDataset):
        limit = math.inf if repeats else _without_repeats(loader)
        loader = copy.copy(loader)
        vars(loader).update(persistent_workers=False, in_order=True)  # setattr refuses some
        if loader.batch_sampler is not None:
            vars(loader)["batch_sampler"] = _CountingSampler(loader.batch_sampler, limit, counts)
        elif limit < math.inf:
            loader = (batch for _, batch in zip(range(int(limit)), loader, strict=False))
    with ExitStack() as stack:
        sampler: Any = getattr(loader, "batch_sampler", None)
        if not repeats and getattr(sampler, "even_batches", False):  # accelerate's switch for them
            stack.enter_context(temporarily(sampler, "even_batches", False))
        yield from loader


class _CountingSampler:
    """A batch sampler's first `limit` examples."""

    def __init__(self, batches: Iterable[Any], limit: float, counts: list[int]) -> None:
        self._batches, self._limit, self._counts = batches, limit, counts

    def __iter__(self) -> Iterator[Any]:
        self._counts.clear()
        room = self._limit
        for indices in self._batches:
            if not room:
                return
            if len(indices := list(indices)) > room:
                indices = indices[: int(room)]
            room -= len(indices)
            self._counts.append(len(indices))
            yield indices


def _without_repeats(loader: Any) -> float:
    """How many of this rank's examples come before those that are repeated."""
    for sampler in _samplers(loader):
        if isinstance(sampler, DistributedSampler) and not sampler.drop_last:
            size, ranks = len(sampler.dataset), sampler.num_replicas  # type: ignore[arg-type]
            if len(sampler) == math.ceil(size / ranks):
                return len(range(sampler.rank, size, ranks))
    return math.inf


def _samplers(loader: Any) -> list[Any]:
    batch_sampler = getattr(loader, "batch_sampler", None)
    return [getattr(holder, "sampler", None) for holder in (loader, batch_sampler)]
