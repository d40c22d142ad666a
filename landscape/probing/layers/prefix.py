"""Covariate shift on an `nn.Sequential`, without running the same updated layers again and again.

For every layer, all that comes before it has been updated. So one pass of the updated net gives
each layer's input, and only the rest of the net has to be run for that layer.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing.layers.trace import Layer
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.snapshot import variable_keys
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.randomness import RandomState
from landscape.torch_internals import BACKWARD_HOOKS, children_of


def stages_of(module: nn.Module) -> list[nn.Module]:
    """The modules that a chain of plain `nn.Sequential`s calls one after another."""
    if type(module).forward is not nn.Sequential.forward:
        return [module]
    return [
        stage
        for child in children_of(module).values()
        if child is not None
        for stage in stages_of(child)
    ]


def can_share_prefix(model: nn.Module) -> bool:
    """Whether stages affect each other and the loss through their outputs alone.

    Call after a forward pass, which is when a module that keeps something shows it.
    """
    stages = stages_of(model)
    held = [id(part) for stage in stages for part in (*stage.parameters(), *stage.buffers())]
    if len(stages) < 2 or len(set(held)) < len(held):
        return False
    return not any(
        any(vars(module)[kind] for kind in BACKWARD_HOOKS) or variable_keys(module)
        for module in model.modules()
    )


def shifted_gradients(
    objective: Objective, layers: Mapping[str, Layer], updated: Vector
) -> Iterator[tuple[str, Vector]]:
    """Each layer's gradient with the earlier parameters updated. Needs `can_share_prefix`."""
    stages = stages_of(objective.tracked.model)
    stage_of = {id(p): index for index, stage in enumerate(stages) for p in stage.parameters()}
    params = objective.tracked.named_parameters()
    starts = {name: stage_of[id(params[layer.weights[0]])] for name, layer in layers.items()}
    inputs = _stage_inputs(objective, stages, set(starts.values()), updated)
    for name, layer in layers.items():
        earlier = {key: updated[key] for key in layer.earlier if key in updated}
        rest = partial(_losses_from, objective, stages[starts[name] :], *inputs[starts[name]])
        yield name, objective.evaluate(earlier, layer.weights, rest).grad


def _stage_inputs(
    objective: Objective, stages: Sequence[nn.Module], wanted: set[int], updated: Vector
) -> dict[int, tuple[Any, RandomState]]:
    inputs = {}

    def forward(value: Any) -> Any:
        for index, stage in enumerate(stages):
            if index in wanted:
                inputs[index] = (copy_of(value), objective.replay.random_state.current())
            # The loss function gets an output with a graph, as it may take a gradient.
            with torch.set_grad_enabled(index >= max(wanted)):
                value = stage(value)
        return value

    def losses() -> Iterator[Tensor]:
        vars(objective.tracked.model)["forward"] = forward
        return objective.losses()

    objective.loss(updated, losses)
    return inputs


def _losses_from(
    objective: Objective, rest: Sequence[nn.Module], start: Any, draws: RandomState
) -> Iterator[Tensor]:
    def forward(_: Any) -> Any:
        draws.restore()  # as if the skipped stages had drawn their dropout and noise
        value = copy_of(start)
        for stage in rest:
            value = stage(value)
        return value

    vars(objective.tracked.model)["forward"] = forward
    return objective.losses()
