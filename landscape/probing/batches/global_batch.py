"""Every rank's microbatches on every rank, for the metrics that look at examples or activations."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from landscape.probing.batches.held_batches import HeldBatches, sizes_of
from landscape.probing.replay.objective import Arrival, Objective
from landscape.probing.tensors.copies import tensors_in


def whole(objective: Objective) -> Objective:
    """The same function, of which each rank computes all."""
    ranks, count = objective.ranks, len(objective.microbatches)
    if ranks.count == 1 or objective.is_replicated:
        return objective
    shares = objective.weights or [1 / count] * count
    starts = [arrival.random_state for arrival in objective.arrivals] or [objective.random_state]
    everyones = ranks.each((shares, [start.portable() for start in starts if start]))
    places, weights, arrivals = [], [], []
    for rank, (their_shares, states) in enumerate(everyones):
        for index, share in enumerate(their_shares):
            if share:
                own = objective.arrivals[min(index, count - 1)] if objective.arrivals else None
                start = objective.random_state.like(states[index]) if index < len(states) else None
                places.append((rank, index))
                weights.append(share / ranks.count)
                arrivals.append(Arrival(start, own.loss_fn if own else objective.tracked.loss_fn))

    def read(place: int) -> Any:
        rank, index = places[place]
        own = objective.microbatches[index] if rank == ranks.rank else None
        return _on_own_device(ranks.sent_by(rank, own), objective)

    batches: Sequence[Any] = HeldBatches(read, len(places), lambda index, count: None)
    if not isinstance(objective.microbatches, HeldBatches):
        batches = list(batches)
    joined = replace(
        objective,
        microbatches=batches,
        weights=weights,
        arrivals=arrivals,
        is_replicated=True,
        random_state=objective.random_state.like(everyones[0][1][0]),
    )
    snapshot = objective.snapshot.unwatched()
    found, expected = (replace(each, snapshot=snapshot).loss() for each in (joined, objective))
    if not found.isclose(expected, rtol=1e-4, atol=1e-7, equal_nan=True):
        raise ValueError(
            "it needs the whole batch in one process, and there the loss comes out otherwise, as "
            "when each rank keeps a state of its own, or the loss exchanges data between ranks"
        )
    return joined


def on_all(objective: Objective, batches: HeldBatches, size_of: Callable[[Any], Any]) -> Objective:
    """The mean loss of every rank's `batches`, each counting by its size, one at a time."""
    ranks, objective = objective.ranks, replace(objective.on([]), keeps_graphs=False)
    if len(batches) == 1 and ranks.count == 1:
        return replace(objective, microbatches=batches)
    everyones = ranks.each(sizes := sizes_of(batches, size_of))
    mean_per_rank = math.fsum(size for theirs in everyones for size in theirs) / ranks.count
    weights = [size / mean_per_rank for size in sizes]
    if objective.tracked.parallelism.is_sharded:  # every rank must be there for every gather
        weights += [0] * (max(map(len, everyones)) - len(sizes))
        own = batches
        batches = HeldBatches(lambda i: own[i % len(own)], len(weights), lambda index, count: None)
    return replace(objective, microbatches=batches, weights=weights)


def shared_if_alike(objective: Objective) -> Objective:
    """Batches that every rank was given count once, with rank 0's random numbers."""
    ranks = objective.ranks
    if ranks.count == 1:
        return objective
    digest = hashlib.sha256()
    for tensor in tensors_in(list(objective.microbatches)):
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    everyones = ranks.each((digest.digest(), objective.random_state.portable()))
    if len({theirs for theirs, _ in everyones}) > 1 or digest.digest() == hashlib.sha256().digest():
        return objective
    random_state = objective.random_state.like(everyones[0][1])
    return replace(objective, random_state=random_state, is_replicated=True)


def _on_own_device(batch: Any, objective: Objective) -> Any:
    device = next(iter(objective.values.values())).device
    return tree_map_only(
        Tensor, lambda tensor: tensor if tensor.is_cpu else tensor.to(device), batch
    )
