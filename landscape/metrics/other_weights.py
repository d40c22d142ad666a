"""Read other checkpoints of the probe's model, and take the loss at weights made from them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from landscape.metrics.filters import owner_of
from landscape.probing import Probe
from landscape.probing.notices import listed

Checkpoint = nn.Module | Mapping[str, Any] | str | PathLike[str]
"""A model, its `state_dict`, or a file of one; also under the key `model` or `state_dict`."""
State = dict[str, Tensor]


def own_state(probe: Probe) -> State:
    """The floating-point parameters and buffers of the `state_dict`; a tied one once."""
    with probe.model() as model:
        saved = {_plain(name) for name in model.state_dict()}
        return {name: part.detach() for name, part in _tensors(model).items() if name in saved}


def is_parameter(probe: Probe, name: str) -> bool:
    return isinstance(getattr(owner_of(probe, name), name.rpartition(".")[2]), nn.Parameter)


def read_state(checkpoint: Checkpoint, like: State) -> State:
    """Its tensors under the names of `like`. Those of a file are mapped, not read."""
    found: Any = checkpoint
    if isinstance(found, str | PathLike):
        found = torch.load(Path(found).expanduser(), "cpu", weights_only=True, mmap=True)
    if isinstance(found, nn.Module):
        found = found.state_dict()
    if not isinstance(found, Mapping):
        raise TypeError(f"a checkpoint is a model, a state_dict or a file, not {type(found)}")
    for key in ("model", "state_dict"):
        found = found[key] if isinstance(found.get(key), Mapping) else found
    state = {_plain(name): part for name, part in found.items()}
    if missing := [name for name in like if name not in state]:
        raise ValueError(f"the other checkpoint lacks {listed(missing)}; it has {listed(state)}")
    for name, part in like.items():
        if state[name].shape != part.shape:
            shapes = tuple(state[name].shape), tuple(part.shape)
            raise ValueError(
                f"the other checkpoint's {name} has shape {shapes[0]}, not {shapes[1]}"
            )
    return {name: state[name].detach() for name in like}


def loss_of(probe: Probe, state: State, recompute: bool) -> tuple[float, bool]:
    """The loss with these tensors, and whether running statistics were recomputed for it.

    They are not in train mode, which does not read them.
    """
    with probe.model() as model:
        tensors = _tensors(model)
        for name, part in state.items():
            tensors[name].detach().copy_(part)
        recompute = recompute and probe.mode != "train"
        recomputed = recompute and probe.recompute_statistics()
        return sum(float(loss.detach()) for loss in probe.losses()), recomputed


def _tensors(model: nn.Module) -> State:
    every = (*model.named_parameters(), *model.named_buffers())
    return {_plain(name): part for name, part in every if part.is_floating_point()}


def _plain(name: str) -> str:
    return name.replace("_orig_mod.", "")  # which torch.compile adds
