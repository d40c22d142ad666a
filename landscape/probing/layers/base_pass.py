"""The one pass at w: it gives the loss and gradient, and shows how the model is built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from landscape.probing.facts import ModelFacts
from landscape.probing.layers import prefix
from landscape.probing.layers.normalisers import is_normaliser
from landscape.probing.layers.trace import Layer, Trace
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.copies import tensors_in
from landscape.probing.tensors.randomness import RandomState


class Structure(NamedTuple):
    """A model's layers, and whether it is a plain chain of modules."""

    layers: dict[str, Layer]
    is_chain: bool


@dataclass
class BasePass:
    """What the pass at w gave. It has the gradient, or else its sketches."""

    loss: Tensor
    grad: Vector | None
    structure: Structure | None
    random_state_after: RandomState
    sketches: Vector | None = None
    may_change_weights: bool | None = None
    """Whether the forward pass changed a weight, or could have. None if nobody looked."""


def run_base_pass(
    objective: Objective,
    trained: Sequence[str],
    facts: ModelFacts,
    keeps_gradient: bool,
    watches_weights: bool,
) -> BasePass:
    """Evaluate the loss and its gradient at w, and watch the model while it runs."""
    seen: dict[str, Any] = {"structure": None}

    def watched_losses() -> Iterator[Tensor]:
        if facts.reads_layers:
            trace = new_trace(objective)
            yield from objective.losses(trace.watching)
            seen["structure"] = structure_of(objective, trace, facts)
        else:
            yield from objective.losses()
        if watches_weights and not objective.placement.gathers_weights:
            seen["may_change_weights"] = objective.ranks.any(_has_changed_weights(objective))
        seen["random_state_after"] = objective.replay.random_state.current()

    if keeps_gradient:
        return BasePass(*objective.evaluate({}, trained, watched_losses), **seen)
    loss, sketches = objective.sketch({}, trained, watched_losses)
    return BasePass(loss, None, sketches=sketches, **seen)


def find_structure(objective: Objective, facts: ModelFacts) -> Structure:
    """The model's structure, by a forward pass of its own."""
    with objective.model_at(), torch.enable_grad():
        trace = new_trace(objective)
        for loss in objective.losses(trace.watching):
            del loss  # and its graph, before the next one is built
        return structure_of(objective, trace, facts)


def _has_changed_weights(objective: Objective) -> bool:
    """Or could have, from a tensor that a parameter carries."""
    present = objective.tracked.named_parameters()
    return any(
        not present[name].equal(value) or any(True for _ in tensors_in(vars(present[name])))
        for name, value in objective.values.items()
    )


def new_trace(objective: Objective) -> Trace:
    """A trace of the parameters that the model holds now."""
    return Trace(objective.tracked.named_modules(), objective.tracked.named_parameters())


def structure_of(objective: Objective, trace: Trace, facts: ModelFacts) -> Structure:
    """What a trace has shown."""
    layers = trace.layers(lambda module: is_normaliser(module, facts.normalisers))
    model = objective.tracked.model
    return Structure(layers, trace.is_one_plain_call and prefix.can_share_prefix(model))
