"""Parameters that `fully_shard` has split between the ranks.

Metrics see `DTensor`s. A pass works on the local shards, and does its own gathering, since FSDP's
reads the live weights, and cannot be differentiated twice. A weight is gathered for each use, and
again for the backward pass, so no more than one operation's weights are ever whole.
"""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode

from landscape.probing.placement.ranks import ALONE, Group, Ranks, ranks_of
from landscape.probing.tensors.within_modes import can_keep_modes, grad_within_modes, works_in_place
from landscape.torch_internals import local_shard, tree_map_only

METADATA = {"__get__", "__set__", "__len__", "size", "dim", "numel", "is_floating_point"}
_VALUE_PROPERTIES = (Tensor.T, Tensor.mT, Tensor.data)


def is_sharded(tensor: Any) -> bool:
    """Whether it is a `DTensor`."""
    module = sys.modules.get("torch.distributed.tensor")  # slow to import, and else not in use
    return module is not None and isinstance(tensor, module.DTensor)


def ranks_holding(tensor: Any) -> Ranks:
    """The ranks over which a tensor is spread."""
    return _group(tensor) if is_sharded(tensor) else ALONE


def local(tensor: Any) -> Tensor:
    """This rank's shard of a parameter's shape, or a plain tensor itself."""
    return local_shard(tensor) if is_sharded(tensor) else tensor


def sharded_like(shard: Tensor, like: Any) -> Tensor:
    """The inverse of `local`."""
    if not is_sharded(like):
        return shard
    layout = {"shape": like.shape, "stride": like.stride()}
    return type(like).from_local(shard, like.device_mesh, like.placements, **layout)


def split_like(tensor: Any, like: Any) -> Tensor:
    """A tensor of a parameter's shape, laid out as that parameter is."""
    if not is_sharded(like):
        return tensor
    if is_sharded(tensor):
        is_alike = tensor.placements == like.placements
        return tensor if is_alike else tensor.redistribute(like.device_mesh, like.placements)
    axis = like.placements[0].dim
    start = min(_group(like).rank * _padded_size(like), like.shape[axis])
    return sharded_like(tensor.narrow(axis, start, local(like).shape[axis]).contiguous(), like)


def stand_in(leaf: Tensor, like: Any) -> Tensor:
    """What a module holds in place of `like`. Where it is used, `leaf` is gathered."""
    if not is_sharded(like):
        return leaf
    layout = like.detach()  # or the live parameter would be in the graph
    parameter: Any = nn.Parameter(sharded_like(leaf.detach(), like), leaf.requires_grad)
    parameter.whole_weight = lambda: _Gather.apply(leaf, layout)
    return parameter


def with_whole_weights(arguments: Any) -> Any:
    """The arguments, with each stand-in replaced by its whole weight."""
    return tree_map_only(
        nn.Parameter, lambda p: p.whole_weight() if hasattr(p, "whole_weight") else p, arguments
    )


@contextmanager
def gathering() -> Iterator[None]:
    """A block in which each stand-in is gathered where it is used."""
    with _Gathering(), torch.autograd.graph.saved_tensors_hooks(_pack, _unpack):
        yield


class _Gathering(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if can_keep_modes(function):
            with self:
                return grad_within_modes(*args, **kwargs)
        if name == "backward":
            raise ValueError(
                "under fully_shard, take gradients with probe.at or torch.autograd.grad"
            )
        if works_in_place(name) and args and _is_gathered(args[0]):
            raise ValueError(
                "it cannot work on the shards of fully_shard: it changes a weight in place, which "
                "would change only a gathered copy"
            )
        if name not in METADATA or getattr(function, "__self__", None) in _VALUE_PROPERTIES:
            args, kwargs = with_whole_weights((args, kwargs))
        return function(*args, **(kwargs or {}))


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shard: Tensor, like: Any) -> Tensor:
        ctx.like = like
        return _whole(shard.detach(), like)

    @staticmethod
    def backward(ctx: Any, whole: Tensor) -> Any:
        return _ShardOfMean.apply(whole, ctx.like), None


class _ShardOfMean(torch.autograd.Function):
    """Its backward pass does not divide, since each rank differentiates its own loss."""

    @staticmethod
    def forward(ctx: Any, whole: Tensor, like: Any) -> Tensor:
        ctx.like = like
        ranks, axis, size = _group(like), like.placements[0].dim, _padded_size(like)
        padded = _padded(whole.movedim(axis, 0), size * ranks.count)
        shard = padded.new_empty(size, *padded.shape[1:])
        ranks.meet(f"scatter {tuple(like.shape)}")
        distributed.reduce_scatter(shard, list(padded.split(size)), group=ranks.group)
        return (shard[: local(like).shape[axis]] / ranks.count).movedim(0, axis)

    @staticmethod
    def backward(ctx: Any, shard: Tensor) -> Any:
        return _Gather.apply(shard, ctx.like), None


def _whole(shard: Tensor, like: Any) -> Tensor:
    ranks, axis, size = _group(like), like.placements[0].dim, _padded_size(like)
    own = _padded(shard.movedim(axis, 0), size)
    padded = own.new_empty(size * ranks.count, *own.shape[1:])
    ranks.meet(f"gather {tuple(like.shape)}")
    distributed.all_gather(list(padded.split(size)), own, ranks.group)
    whole = padded[: like.shape[axis]].movedim(0, axis).contiguous().detach()
    storage: Any = whole.untyped_storage()
    storage.gathered_from = shard, like
    return whole


def _source_of(tensor: Any) -> Any:
    """The shard that a whole weight, or a view of one, was gathered from; else None."""
    is_dense = type(tensor) is Tensor and tensor.layout == torch.strided
    return getattr(tensor.untyped_storage(), "gathered_from", None) if is_dense else None


def _is_gathered(value: Any) -> bool:
    return hasattr(value, "whole_weight") or _source_of(value) is not None


def _pack(tensor: Tensor) -> Any:
    """Of a whole weight, or a view of one, the graph keeps only how to get it again."""
    if source := _source_of(tensor):
        return source, (tensor.shape, tensor.stride(), tensor.storage_offset())
    return tensor.detach()


def _unpack(packed: Any) -> Tensor:
    return packed if isinstance(packed, Tensor) else _whole(*packed[0]).as_strided(*packed[1])


def _padded(rows: Tensor, count: int) -> Tensor:
    if len(rows) == count:
        return rows.contiguous()
    return torch.cat([rows, rows.new_zeros(count - len(rows), *rows.shape[1:])])


def _padded_size(like: Any) -> int:
    return math.ceil(like.shape[like.placements[0].dim] / like.device_mesh.size())


def _group(like: Any) -> Group:
    return ranks_of(like.device_mesh.get_group(), like.device)
