"""What each batch counts for: the user's `weight`, or the denominator of its loss."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from landscape.errors import InputError
from landscape.probing.batches.denominators import Reading, denominators
from landscape.probing.batches.examples import examples_in, list_lengths, shapes_in
from landscape.probing.batches.held_batches import HeldBatches
from landscape.probing.batches.reductions import terms_of
from landscape.probing.placement.ranks import ALONE, Ranks
from landscape.probing.placement.vectors import distance, norm
from landscape.probing.replay.microbatches import LossFunction
from landscape.probing.replay.objective import Objective
from landscape.torch_internals import tree_map

SizeOf = Callable[[Any], Any] | None
"""The user's `weight=`, or None to read the denominator from the loss."""

_TOLERANCE = 1e-3  # of a gradient, which another batch size rounds otherwise


def sizes_of(objective: Objective, size_of: SizeOf) -> list[list[float]]:
    """For each rank, what each of its batches counts for; only once if they have the same ones."""
    items, ranks = objective.batches.items, _ranks_with_own_batches(objective)
    if isinstance(items, HeldBatches) and items.sizes is not None:
        return ranks.each(items.sizes)
    if size_of is not None:
        return ranks.each([_checked(size_of(batch), index) for index, batch in enumerate(items)])
    everyones = ranks.each(_readings(objective))
    sizes, doubt = denominators([reading for theirs in everyones for reading in theirs])
    if doubt and not (sizes and objective.ranks.count == 1 and _join_well(objective, sizes)):
        raise InputError(
            f"what a batch counts for is not known: {doubt}, so the result may depend on how the "
            "data are cut into batches. Pass weight=, a function that gives the number of terms "
            "that a batch's loss averages, such as `lambda batch: len(batch[0])`"
        )
    remaining = iter(sizes or ())
    return [[_checked(next(remaining), i) for i in range(len(theirs))] for theirs in everyones]


def total_size(objective: Objective, size_of: SizeOf) -> float:
    """What the batches of all ranks count for together."""
    return math.fsum(size for theirs in sizes_of(objective, size_of) for size in theirs)


def sample_sizes(
    objective: Objective, batches: Sequence[Any], size_of: SizeOf
) -> list[tuple[float, ...]]:
    """For each of these batches, what it counts for on each rank."""
    if batches is not objective.batches.items:
        objective = with_items(objective.on([]), batches)
    return list(zip(*sizes_of(objective, size_of), strict=False))


def with_items(objective: Objective, items: Sequence[Any], weights: Any = None) -> Objective:
    """The objective on a data set's batches, which are not copied."""
    batches = replace(objective.batches, items=items, weights=weights, starts=(), is_data_set=True)
    return replace(objective, batches=batches)


def _ranks_with_own_batches(objective: Objective) -> Ranks:
    return ALONE if objective.placement.has_same_batches else objective.ranks


def _checked(given: Any, index: int) -> float:
    try:
        if 0 <= (size := float(given)) < math.inf:
            return size
    except (TypeError, ValueError, RuntimeError):
        pass
    raise InputError(f"batch {index} has the weight {given!r:.80}; it must be a number, 0 or more")


def _readings(objective: Objective) -> list[Reading]:
    """Takes one forward pass over the batches."""
    items, model = objective.batches.items, objective.tracked.model
    counts = items.examples if isinstance(items, HeldBatches) else []
    readings: list[Reading] = []

    def watched(loss_fn: LossFunction) -> LossFunction:
        def run(called: Any, batch: Any) -> Tensor:
            counted = counts[len(readings) :][:1]
            examples = counted[0] if counted and max(counts) > 1 else examples_in(batch, model)
            layout = examples, list_lengths(batch) | set(counted), list(shapes_in(batch))
            loss, terms = terms_of(lambda: loss_fn(called, batch))
            readings.append(Reading(terms, *layout))
            return loss

        return run

    if (most := max(objective.ranks.each(len(items)))) > len(items):
        # A forward pass may exchange data, so every rank must take as many.
        objective = with_items(objective, HeldBatches(items.__getitem__, len(items)).padded(most))
    snapshot = objective.replay.snapshot.unwatched()
    objective = replace(objective, batches=objective.batches.wrapped(watched))
    objective.with_replay(snapshot=snapshot).loss()
    return readings[: len(items)]


def _join_well(objective: Objective, sizes: Sequence[float]) -> bool:
    """Whether each two neighbours, made into one batch, have the gradient that these sizes give.

    It is tried in eval mode, where BN and dropout do not depend on the cut.
    """
    objective = replace(objective, replay=objective.replay.in_mode(False))
    items, live = objective.batches.items, objective.replay.live
    names = [name for name, parameter in live.items() if parameter.requires_grad]
    for index in range(len(items) - 1):
        pair, weights = items[index : index + 2], sizes[index : index + 2]
        if not all(weights):
            return False
        apart = objective.on(pair, [weight / sum(weights) for weight in weights])
        expected = apart.evaluate({}, names).grad
        try:
            joined = tree_map(lambda a, b: torch.cat([a, b]) if torch.is_tensor(a) else a, *pair)
            found = objective.on([joined]).evaluate({}, names).grad
        except Exception:  # they cannot be joined along their first axis
            return False
        if distance(found, expected) > _TOLERANCE * norm(expected):
            return False
    return True
