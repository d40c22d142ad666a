"""Replace the normalisers' running averages by the statistics of given batches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing.layers.normalisers import is_normaliser
from landscape.probing.replay.snapshot import disposable_buffers
from landscape.probing.tensors.copies import tensors_in
from landscape.probing.tensors.randomness import RandomState
from landscape.torch_internals import BatchOrInstanceNorm

BATCHES = 50
"""Of the training data, on which a noisy net's statistics are estimated again."""
_LEAST_MOMENTUM = 1e-5


def adds_noise(model: nn.Module) -> bool:
    """Whether training gathers its running statistics under noise that eval mode turns off."""
    return any(getattr(module, "adds_noise", False) is True for module in model.modules())


def with_running_statistics(
    modules: Iterable[nn.Module], normalises: Callable[[nn.Module], bool] = is_normaliser
) -> list[nn.Module]:
    """The normalisers among `modules` that may keep running averages."""
    return [
        module
        for module in modules
        if any(buffer.is_floating_point() for buffer in module.buffers(recurse=False))
        and (hasattr(module, "running_mean") or normalises(module))
    ]


def recompute(normalisers: Iterable[nn.Module], passes: Callable[[], Iterable[object]]) -> bool:
    """Set the averages to those over the forward `passes()`, each call counting by its size.

    Only the normalisers are in train mode meanwhile. Returns whether any had such averages.
    """
    modes = {module: module.training for module in normalisers}
    statistics: dict[tuple[nn.Module, str], list[tuple[int, Tensor]]] = defaultdict(list)
    seen: dict[nn.Module, int] = defaultdict(int)

    def before(module: Any, args: Any, kwargs: Any) -> None:
        size = next(tensors_in((args, kwargs))).numel()
        if isinstance(module, BatchOrInstanceNorm):
            seen[module] += size
            module.momentum = size / seen[module]  # forgets the past at the first call
        else:
            for name, value in _batch_statistics(module, args, kwargs).items():
                statistics[module, name].append((size, value))

    with ExitStack() as hooks:
        for module in modes:
            module.training = True
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
        for output in passes() if modes else ():
            del output  # and its graph
    for module, was_training in modes.items():
        module.training = was_training
    for (module, name), values in statistics.items():
        whole = sum(size for size, _ in values)
        setattr(module, name, sum(value * (size / whole) for size, value in values))
    return bool(seen or statistics)


@contextmanager
def recomputed(model: nn.Module, passes: Callable[[], Iterable[object]]) -> Iterator[None]:
    """`recompute` on a live model, which afterwards has its own buffers and attributes back."""
    with disposable_buffers(model):
        with RandomState().replayed():
            recompute(with_running_statistics(model.modules()), passes)
        yield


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
