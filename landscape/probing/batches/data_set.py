"""The loss of a whole data set, which does not depend on how it is cut into batches."""

import math

from landscape.errors import InputError
from landscape.probing.batches.held_batches import HeldBatches
from landscape.probing.batches.sizes import SizeOf, sizes_of, with_items
from landscape.probing.replay.objective import Objective


def on_data_set(objective: Objective, items: HeldBatches, size_of: SizeOf) -> Objective:
    """The mean loss of every rank's batches, taken one at a time, each counting by its size.

    A batch with nothing to average, as when all its targets are ignored, is left out.
    """
    ranks = objective.ranks
    if ranks.any(not items):
        raise InputError("there are no batches; an iterator can be read only once")
    objective = with_items(objective.on([]), items)
    if len(items) == 1 and ranks.count == 1:
        return objective
    everyones = sizes_of(objective, size_of)
    if not all(map(any, everyones)):
        raise InputError("every batch has the weight 0, so there is nothing to average")
    own = everyones[ranks.rank]
    kept = [index for index, size in enumerate(own) if size]
    # A pass may exchange data, so every rank takes as many batches; those added count for nothing.
    most = max(sum(map(bool, theirs)) for theirs in everyones)
    scored = HeldBatches(lambda place: items[kept[place]], len(kept)).padded(most)
    scored.sizes = [own[index] for index in kept] + [0.0] * (most - len(kept))
    mean_per_rank = math.fsum(size for theirs in everyones for size in theirs) / ranks.count
    return with_items(objective, scored, [size / mean_per_rank for size in scored.sizes])
