"""A part of each parameter on each rank, under `fully_shard`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import torch
from torch import Tensor, nn

from landscape.errors import InputError
from landscape.probing.placement import shards
from landscape.probing.placement.base import Placement, compute_types_in
from landscape.probing.placement.sharded_arithmetic import in_full, sharded_arithmetic
from landscape.torch_internals import mixed_precision_of, without_function_modes


class Sharded(Placement):
    """A model under `fully_shard`.

    Args:
        parameter: Any of its parameters, or a tensor that is spread as they are.
        modules: Those that `fully_shard` was applied to.
    """

    gathers_weights = True

    def __init__(self, parameter: Tensor, modules: Sequence[Any] = ()) -> None:
        self._modules, self.ranks = modules, shards.ranks_holding(parameter)
        self.compute_types = compute_types_in(map(mixed_precision_of, modules))

    @classmethod
    def of(cls, model: nn.Module) -> Self | None:
        modules: list[Any] = [m for m in model.modules() if _is_fully_sharded(m)]
        if not modules:
            if any(map(shards.is_sharded, model.parameters())):
                raise InputError("tensor parallelism is not supported; use DDP or fully_shard")
            return None
        for module in modules:
            module.reshard()
        for name, parameter in model.named_parameters():
            _refuse_unsupported(name, parameter)
        return cls(next(model.parameters()), modules)

    def local(self, tensor: Tensor) -> Tensor:
        return shards.local(tensor)

    def from_local(self, part: Tensor, like: Tensor) -> Tensor:
        return shards.sharded_like(part, like)

    def laid_out(self, tensor: Tensor, like: Tensor) -> Tensor:
        return shards.split_like(tensor, like)

    def local_like(self, tensor: Tensor, like: Tensor) -> Tensor:
        return shards.local(shards.split_like(tensor, like))

    def sum_of_parts(self, own: Tensor) -> Tensor:
        return self.ranks.sum(own)

    def in_full(self, row: Any) -> Any:
        return in_full(row)

    def arithmetic(self) -> AbstractContextManager[None]:
        return sharded_arithmetic(self.ranks)

    def settle(self) -> None:
        # FSDP leaves its root's weights whole after a forward pass that has no backward pass.
        for module in self._modules:
            module.reshard()

    def owns_hook(self, hook: Any) -> bool:
        return str(getattr(hook, "__module__", "")).startswith("torch.distributed.fsdp")

    def stand_ins(
        self, parts: Mapping[int, Tensor], live: Mapping[int, Any]
    ) -> Mapping[int, Tensor]:
        with without_function_modes():  # an enclosing pass would gather them
            return {key: shards.stand_in(part, live[key]) for key, part in parts.items()}

    def whole_weights(self, arguments: Any) -> Any:
        return shards.with_whole_weights(arguments)

    def bypassed(self) -> AbstractContextManager[None]:
        return shards.gathering()

    def mean_vector(self, own: dict[str, Tensor], live: Mapping[str, Any]) -> dict[str, Tensor]:
        # The backward pass of each gather has taken the mean already.
        return {name: self.from_local(part.contiguous(), live[name]) for name, part in own.items()}

    def _joined(self, sketches: list[Tensor], are_means: bool) -> Tensor:
        return torch.cat(sketches[::-1])


def _is_fully_sharded(module: nn.Module) -> bool:
    return any(kind.__name__ == "FSDPModule" for kind in type(module).__mro__)


def _refuse_unsupported(name: str, parameter: Any) -> None:
    if not shards.is_sharded(parameter):
        raise InputError(f"{name} is not sharded; apply fully_shard to the whole model too")
    if parameter.device_mesh.ndim > 1:
        raise InputError(
            f"{name} lies on a mesh of several dimensions, as with HSDP or tensor parallelism, "
            "which is not supported"
        )
    if parameter.device.type != parameter.device_mesh.device_type:
        raise InputError(f"{name} is offloaded to the CPU, which is not supported")
