"""Record the outputs of named modules during one forward pass."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing.layers import tensors_in
from landscape.probing.objective import Objective

_CONVOLUTIONS = nn.modules.conv._ConvNd
_CHANNELS_FIRST = (_CONVOLUTIONS, nn.modules.batchnorm._NormBase, nn.GroupNorm)
_CHANNELS_LAST = (nn.Linear, nn.Embedding)


def record(
    objective: Objective, sites: Mapping[str, nn.Module], channel_axis: int | None
) -> dict[str, Tensor]:
    """Each site's outputs as (samples, channels), with examples and positions both as samples.

    The calls of a module that is called twice, and the microbatches, are joined. A module that
    is not called is left out.
    """
    outputs = defaultdict(list)
    after_convolution = False

    def note_layer(module: nn.Module, *_: Any) -> None:
        nonlocal after_convolution
        after_convolution = isinstance(module, _CONVOLUTIONS)

    def keep(label: str, module: nn.Module, inputs: Any, output: Any) -> None:
        tensor = next(tensors_in(output), None)
        if tensor is None:
            raise ValueError(f"the module {label!r} returns no tensor")
        tensor = tensor.detach().reshape(-1, 1) if tensor.ndim < 2 else tensor.detach()
        axis = _channel_axis(module, tensor, after_convolution)
        tensor = tensor.movedim(axis if channel_axis is None else channel_axis, -1)
        # Copied, because the next module may work in place.
        samples = tensor.clone(memory_format=torch.contiguous_format)
        outputs[label].append(samples.view(-1, tensor.shape[-1]))

    with objective.model_at({}) as model, ExitStack() as hooks, torch.enable_grad():
        for module in model.modules():
            if isinstance(module, (_CONVOLUTIONS, *_CHANNELS_LAST)):
                hooks.enter_context(module.register_forward_pre_hook(note_layer))
        for label, module in sites.items():
            hooks.enter_context(module.register_forward_hook(partial(keep, label)))
        list(objective.losses())
    return {label: _joined(label, outputs[label]) for label in sites if label in outputs}


def _channel_axis(module: nn.Module, output: Tensor, after_convolution: bool) -> int:
    if isinstance(module, _CHANNELS_FIRST):
        return 1
    if isinstance(module, _CHANNELS_LAST):
        return -1
    return 1 if output.ndim > 3 or after_convolution else -1


def _joined(label: str, outputs: list[Tensor]) -> Tensor:
    if len({output.shape[1] for output in outputs}) > 1:
        raise ValueError(
            f"the module {label!r} is called with different numbers of channels, so it has no "
            "per-channel statistics; name the modules before it instead"
        )
    return outputs[0] if len(outputs) == 1 else torch.cat(outputs)
