"""Replace the normalisers' running averages by the statistics of given batches."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing import Probe, tensors_in

_LEAST_MOMENTUM = 1e-5


def recompute_running_statistics(probe: Probe, losses: Callable[[], Iterable[Tensor]]) -> bool:
    """Inside `with probe.model()`: average over the passes of `losses()`, each call by its size.

    Only the normalisers are in train mode meanwhile. Returns whether any had such averages.
    """
    normalisers = {m: m.training for m in probe.modules.values() if may_keep_averages(probe, m)}
    statistics: dict[tuple[nn.Module, str], list[tuple[int, Tensor]]] = defaultdict(list)
    seen: dict[nn.Module, int] = defaultdict(int)

    def before(module: Any, args: Any, kwargs: Any) -> None:
        size = next(tensors_in((args, kwargs))).numel()
        if isinstance(module, nn.modules.batchnorm._NormBase):
            seen[module] += size
            module.momentum = size / seen[module]  # forgets the past at the first call
        else:
            for name, value in _batch_statistics(module, args, kwargs).items():
                statistics[module, name].append((size, value))

    with ExitStack() as hooks:
        for module in normalisers:
            module.training = True
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
        for loss in losses() if normalisers else ():
            del loss  # and its graph
    for module, was_training in normalisers.items():
        module.training = was_training
    for (module, name), values in statistics.items():
        whole = sum(size for size, _ in values)
        setattr(module, name, sum(value * (size / whole) for size, value in values))
    return bool(seen or statistics)


def may_keep_averages(probe: Probe, module: nn.Module) -> bool:
    has_buffers = any(buffer.is_floating_point() for buffer in module.buffers(recurse=False))
    return has_buffers and (hasattr(module, "running_mean") or probe.is_normaliser(module))


@torch.no_grad()
def _batch_statistics(module: nn.Module, args: Any, kwargs: Any) -> dict[str, Tensor]:
    """What each running average moves towards, whatever the module means by its momentum.

    A call turns an average r into (1 − a)·r + a·s. So calls from r = 0 and r = 1 give a and s.
    """
    buffers = dict(module.named_buffers(recurse=False))
    averages = [name for name, buffer in buffers.items() if buffer.is_floating_point()]
    after = []
    for start in (0, 1):
        for name, buffer in buffers.items():
            setattr(
                module, name, buffer.clone().fill_(start) if name in averages else buffer.clone()
            )
        module.forward(*(x.clone() if isinstance(x, Tensor) else x for x in args), **kwargs)
        after.append({name: module.get_buffer(name) for name in averages})
    for name, buffer in buffers.items():
        setattr(module, name, buffer)
    momenta = {name: 1 - (after[1][name] - after[0][name]) for name in averages}
    return {n: after[0][n] / a for n, a in momenta.items() if a.mean() > _LEAST_MOMENTUM}
