"""Choose a model's placement, once."""

from typing import Any

from torch import Tensor, distributed, nn

from landscape.errors import InputError
from landscape.probing.placement import shards
from landscape.probing.placement.base import Placement
from landscape.probing.placement.ranks import ALONE
from landscape.probing.placement.replicas import Replicated
from landscape.probing.placement.sharded import Sharded

_KINDS: tuple[type[Placement], ...] = (Sharded, Replicated)
_UNSUPPORTED = ("DataParallel", "FullyShardedDataParallel", "DeepSpeedEngine")
_ONE_PROCESS = Placement()


def placement_of(model: Any) -> Placement:
    """How the model is spread over processes."""
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be an nn.Module, not {type(model).__name__}")
    for kind in {kind.__name__ for module in model.modules() for kind in type(module).__mro__}:
        if kind in _UNSUPPORTED:
            raise InputError(f"{kind} is not supported; use DDP or fully_shard")
    is_alone = not (distributed.is_available() and distributed.is_initialized())
    found = (kind.of(model) for kind in (() if is_alone else _KINDS))
    return next(filter(None, found), _ONE_PROCESS)


def placement_of_tensor(tensor: Tensor) -> Placement:
    """How a part of a vector is spread, for arithmetic that knows no model."""
    is_whole = type(tensor) in (Tensor, nn.Parameter) or not shards.is_sharded(tensor)
    return _ONE_PROCESS if is_whole else Sharded(tensor)


def refuse_unwrapped(placement: Placement) -> None:
    """Raise if there are several processes, and the model does not say how they share it."""
    is_distributed = distributed.is_available() and distributed.is_initialized()
    if placement.ranks is ALONE and is_distributed and distributed.get_world_size() > 1:
        raise InputError(
            "in multi-process training, pass the model as DDP or fully_shard has wrapped it, "
            "on every rank; otherwise each rank would measure only its share of the batch"
        )
