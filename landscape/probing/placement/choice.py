"""How a model is spread over processes: not at all, by DDP, or by `fully_shard`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only

from landscape.errors import InputError
from landscape.probing.placement import shards
from landscape.probing.placement.ranks import ALONE, Ranks, ranks_of


class Parallelism:
    def __init__(self, model: Any) -> None:
        modules: list[Any] = list(model.modules()) if isinstance(model, nn.Module) else []
        self.wrappers = [m for m in modules if isinstance(m, DistributedDataParallel)]
        self._sharded = [m for m in modules if _is_fully_sharded(m)]
        self.is_sharded = bool(self._sharded)
        _refuse_unsupported(modules)
        self.ranks: Ranks = ALONE
        if self.is_sharded:
            self.reshard()
            self.ranks = _ranks_sharing(dict(model.named_parameters()))
        elif self.wrappers:
            self.ranks = ranks_of(self.wrappers[0].process_group, self.wrappers[0].device)

    def refuse_unwrapped(self) -> None:
        is_distributed = distributed.is_available() and distributed.is_initialized()
        if self.ranks is ALONE and is_distributed and distributed.get_world_size() > 1:
            raise InputError(
                "in multi-process training, pass the model as DDP or fully_shard has wrapped it, "
                "on every rank; otherwise each rank would measure only its share of the batch"
            )

    def reshard(self) -> None:
        """FSDP leaves its root's weights whole after a forward pass that has no backward pass."""
        for module in self._sharded:
            module.reshard()

    def prepare(self, copies: Callable[[], Sequence[Tensor]]) -> None:
        """Give these copies of the buffers the values that DDP's next forward pass will."""
        if any(wrapper._join_config.enable for wrapper in self.wrappers):
            raise InputError("DDP's join is not supported: every rank must take every step")
        if self.wrappers and self.ranks.any(self.wrappers[0].will_sync_module_buffers()):
            buffers = copies()
            first = self.ranks.sent_by(0, [buffer.cpu() for buffer in buffers])
            for buffer, value in zip(buffers, first, strict=True):
                buffer.copy_(value)

    @property
    def compute_types(self) -> set[torch.dtype]:
        """Those to which mixed precision casts the weights."""
        policies = [module._get_fsdp_state()._mp_policy for module in self._sharded]
        policies += [wrapper.mixed_precision for wrapper in self.wrappers]
        kinds = (
            getattr(p, name, None) for p in policies for name in ("param_dtype", "reduce_dtype")
        )
        return {kind for kind in kinds if kind is not None}

    @contextmanager
    def bypassed(self) -> Iterator[None]:
        """A pass exchanges what it needs itself, and must not touch the wrappers' state."""
        with ExitStack() as stack:
            for wrapper in self.wrappers:
                if (own := vars(wrapper).get("forward")) is None:
                    stack.callback(vars(wrapper).pop, "forward")
                else:
                    stack.callback(vars(wrapper).update, forward=own)
                vars(wrapper)["forward"] = partial(_call_inner, wrapper)
            if self.is_sharded:
                stack.enter_context(shards.gathering())
            yield


def is_fsdp_hook(hook: Any) -> bool:
    return str(getattr(hook, "__module__", "")).startswith("torch.distributed.fsdp")


def _call_inner(wrapper: Any, *args: Any, **kwargs: Any) -> Any:
    if wrapper.device_ids:
        args, kwargs = tree_map_only(Tensor, lambda x: x.to(wrapper.device), (args, kwargs))
    return wrapper.module(*args, **kwargs)


def _is_fully_sharded(module: Any) -> Any:
    return any(kind.__name__ == "FSDPModule" for kind in type(module).__mro__)


def _refuse_unsupported(modules: Sequence[nn.Module]) -> None:
    for module in modules:
        if isinstance(module, nn.DataParallel):
            raise InputError("DataParallel is not supported; use DDP")
        if type(module).__name__ in ("FullyShardedDataParallel", "DeepSpeedEngine"):
            raise InputError(f"{type(module).__name__} is not supported; use DDP or fully_shard")
    if not any(map(_is_fully_sharded, modules)) and any(
        shards.is_sharded(parameter) for module in modules[:1] for parameter in module.parameters()
    ):
        raise InputError("tensor parallelism is not supported; use DDP or fully_shard")


def _ranks_sharing(parameters: dict[str, Any]) -> Ranks:
    for name, parameter in parameters.items():
        if not shards.is_sharded(parameter):
            raise InputError(f"{name} is not sharded; apply fully_shard to the whole model too")
        if parameter.device_mesh.ndim > 1:
            raise InputError(
                f"{name} lies on a mesh of several dimensions, as with HSDP or tensor parallelism, "
                "which is not supported"
            )
        if parameter.device.type != parameter.device_mesh.device_type:
            raise InputError(f"{name} is offloaded to the CPU, which is not supported")
    return shards.ranks_holding(next(iter(parameters.values())))
