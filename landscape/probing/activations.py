"""Record the outputs of named modules during one forward pass."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from landscape.probing.layers import tensors_in
from landscape.probing.objective import Objective
from landscape.probing.precision import widened

_CHANNELS_FIRST = (nn.modules.conv._ConvNd, nn.modules.batchnorm._NormBase, nn.GroupNorm)
_CHANNELS_LAST = (nn.Linear, nn.Embedding, nn.MultiheadAttention, nn.RNNBase)


def record(
    objective: Objective, sites: Mapping[str, nn.Module], channel_axis: int | None
) -> dict[str, Tensor]:
    """Each site's outputs as (samples, channels), with examples and positions both as samples.

    The calls of a module that is called twice, and the microbatches, are joined. A module that
    is not called is left out.
    """
    outputs = defaultdict(list)
    latest = _Layout(ndim=0, axis=0, channels=0)

    def note_layout(axis: int, module: nn.Module, inputs: Any, output: Any) -> None:
        nonlocal latest
        if (tensor := next(tensors_in(output))).ndim > 1:
            latest = _Layout(tensor.ndim, axis, tensor.shape[axis])

    def keep(label: str, module: nn.Module, inputs: Any, output: Any) -> None:
        tensor = next(tensors_in(output), None)
        if tensor is None:
            raise ValueError(f"the module {label!r} returns no tensor")
        tensor = tensor.reshape(-1, 1) if tensor.ndim < 2 else tensor
        tensor = tensor.movedim(
            latest.axis_of(tensor) if channel_axis is None else channel_axis, -1
        )
        samples = widened(tensor).contiguous()  # a copy, as the next module may work in place
        outputs[label].append(samples.view(-1, tensor.shape[-1]))

    with objective.model_at({}) as model, ExitStack() as hooks, torch.enable_grad():
        for module in model.modules():
            if isinstance(module, _CHANNELS_FIRST + _CHANNELS_LAST):
                axis = 1 if isinstance(module, _CHANNELS_FIRST) else -1
                hooks.enter_context(module.register_forward_hook(partial(note_layout, axis)))
        for label, module in sites.items():
            hooks.enter_context(module.register_forward_hook(partial(keep, label)))
        for loss in objective.losses():
            del loss  # and its graph, before the next one is built
    return {label: _joined(label, outputs[label]) for label in sites if label in outputs}


class _Layout(NamedTuple):
    """Of the latest output whose channel axis is known from its module's class."""

    ndim: int
    axis: int
    channels: int

    def axis_of(self, output: Tensor) -> int:
        if output.ndim == self.ndim and output.shape[self.axis] == self.channels:
            return self.axis
        if output.ndim == self.ndim and output.shape[-self.axis] == self.channels:
            return -self.axis  # transposed since
        return 1 if output.ndim > 3 else -1


def _joined(label: str, outputs: list[Tensor]) -> Tensor:
    if len({output.shape[1] for output in outputs}) > 1:
        raise ValueError(
            f"the module {label!r} is called with different numbers of channels, so it has no "
            "per-channel statistics; name the modules before it instead"
        )
    return outputs[0] if len(outputs) == 1 else torch.cat(outputs)
