"""Every rank's microbatches on every rank, for the metrics that look at examples or activations."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from landscape.probing.batches.held_batches import HeldBatches
from landscape.probing.replay.microbatches import MicrobatchStart
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.copies import tensors_in


class WithArguments(partial[Tensor]):
    """A microbatch's loss function, whose keywords are sent to other ranks with the batch."""


def whole(objective: Objective) -> Objective:
    """The same function, of which each rank computes all."""
    ranks, own, random_state = objective.ranks, objective.batches, objective.replay.random_state
    if ranks.count == 1 or objective.placement.has_same_batches:
        return objective
    shares = own.weights or [1 / len(own)] * len(own)
    states = [start.random_state for start in own.starts] or [random_state]
    functions = [start.loss_fn for start in own.starts] or [own.loss_fn]
    arguments = [each.keywords if isinstance(each, WithArguments) else {} for each in functions]
    everyones = ranks.each((shares, [state.portable() for state in states if state], arguments))
    places, weights, starts = [], [], []
    for rank, (their_shares, their_states, their_arguments) in enumerate(everyones):
        for index, share in enumerate(their_shares):
            if share:
                loss_fn = functions[min(index, len(functions) - 1)]
                if their_arguments[index:] and their_arguments[index]:
                    loss_fn = WithArguments(loss_fn, **their_arguments[index])
                state = random_state.like(their_states[index]) if their_states[index:] else None
                places.append((rank, index))
                weights.append(share / ranks.count)
                starts.append(MicrobatchStart(state, loss_fn))

    def read(place: int) -> Any:
        rank, index = places[place]
        batch = own.items[index] if rank == ranks.rank else None
        return ranks.sent_by(rank, batch)

    items: Sequence[Any] = HeldBatches(read, len(places))
    if not isinstance(own.items, HeldBatches):
        items = list(items)
    joined = replace(
        _with_same_batches(objective, everyones[0][1][0]),
        batches=replace(own, items=items, weights=weights, starts=starts),
    )
    snapshot = objective.replay.snapshot.unwatched()
    found, expected = (each.with_replay(snapshot=snapshot).loss() for each in (joined, objective))
    if not found.isclose(expected, rtol=1e-4, atol=1e-7, equal_nan=True):
        raise ValueError(
            "it needs the whole batch in one process, and there the loss comes out otherwise, as "
            "when each rank keeps a state of its own, or the loss exchanges data between ranks"
        )
    return joined


def shared_if_alike(objective: Objective) -> Objective:
    """Batches that every rank was given count once, with rank 0's random numbers."""
    ranks = objective.ranks
    if ranks.count == 1:
        return objective
    digest = hashlib.sha256()
    for tensor in tensors_in(list(objective.batches.items)):
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    everyones = ranks.each((digest.digest(), objective.replay.random_state.portable()))
    if len({theirs for theirs, _ in everyones}) > 1 or digest.digest() == hashlib.sha256().digest():
        return objective
    return _with_same_batches(objective, everyones[0][1])


def _with_same_batches(objective: Objective, portable_state: list[Any]) -> Objective:
    alike = replace(objective, placement=objective.placement.with_same_batches(True))
    return alike.with_replay(random_state=objective.replay.random_state.like(portable_state))
