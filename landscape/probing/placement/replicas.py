"""A whole copy of the model on each rank, under DDP."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Self

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from landscape.errors import InputError
from landscape.probing.placement.base import Placement, compute_types_in
from landscape.probing.placement.ranks import ranks_of
from landscape.probing.tensors.scopes import overridden
from landscape.torch_internals import is_joining, tree_map_only


class Replicated(Placement):
    """A model under `DistributedDataParallel`."""

    wrappers: Sequence[DistributedDataParallel]

    def __init__(self, wrappers: Sequence[DistributedDataParallel]) -> None:
        self.wrappers = wrappers
        self.ranks = ranks_of(wrappers[0].process_group, wrappers[0].device)
        self.compute_types = compute_types_in(wrapper.mixed_precision for wrapper in wrappers)

    @classmethod
    def of(cls, model: nn.Module) -> Self | None:
        wrappers = [m for m in model.modules() if isinstance(m, DistributedDataParallel)]
        return cls(wrappers) if wrappers else None

    def sync_buffers(self, copies: Callable[[], Sequence[Tensor]]) -> None:
        if any(map(is_joining, self.wrappers)):
            raise InputError("DDP's join is not supported: every rank must take every step")
        if self.ranks.any(self.wrappers[0].will_sync_module_buffers()):
            buffers = copies()
            first = self.ranks.sent_by(0, [buffer.cpu() for buffer in buffers])
            for buffer, value in zip(buffers, first, strict=True):
                buffer.copy_(value)

    @contextmanager
    def bypassed(self) -> Iterator[None]:
        with ExitStack() as stack:
            for wrapper in self.wrappers:
                stack.enter_context(overridden(wrapper, forward=partial(_call_inner, wrapper)))
            yield


def _call_inner(wrapper: Any, *args: Any, **kwargs: Any) -> Any:
    if wrapper.device_ids:
        args, kwargs = tree_map_only(Tensor, lambda x: x.to(wrapper.device), (args, kwargs))
    return wrapper.module(*args, **kwargs)
