"""Record the outputs of named modules during one forward pass."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.copies import tensors_in
from landscape.probing.tensors.dtypes import clone_at_least
from landscape.probing.tensors.hooks import hooked
from landscape.torch_internals import BatchOrInstanceNorm, Convolution

_CHANNELS_FIRST = (Convolution, BatchOrInstanceNorm, nn.GroupNorm)
_CHANNELS_LAST = (nn.Linear, nn.Embedding, nn.MultiheadAttention, nn.RNNBase)


def record(
    objective: Objective, sites: Mapping[str, nn.Module], channel_axis: int | None
) -> dict[str, Tensor]:
    """Each site's outputs as (samples, channels), with examples and positions both as samples.

    The calls of a module that is called twice, and the microbatches, are joined. A module that
    is not called is left out.
    """
    outputs = defaultdict(list)
    latest = _ChannelAxis(ndim=0, axis=0, channels=0)

    def note_layout(name: str, module: nn.Module, output: Any) -> None:
        nonlocal latest
        axis = 1 if isinstance(module, _CHANNELS_FIRST) else -1
        if (tensor := next(tensors_in(output))).ndim > 1:
            latest = _ChannelAxis(tensor.ndim, axis, tensor.shape[axis])

    def keep(label: str, module: nn.Module, output: Any) -> None:
        tensor = next(tensors_in(output), None)
        if tensor is None:
            raise ValueError(f"the module {label!r} returns no tensor")
        tensor = tensor.reshape(-1, 1) if tensor.ndim < 2 else tensor
        tensor = tensor.movedim(
            latest.axis_of(tensor) if channel_axis is None else channel_axis, -1
        )
        # A copy, as the next module may work in place.
        samples = clone_at_least(tensor).contiguous()
        outputs[label].append(samples.view(-1, tensor.shape[-1]))

    def losses() -> Iterator[Tensor]:
        modules = objective.tracked.named_modules().items()
        known = {n: m for n, m in modules if isinstance(m, _CHANNELS_FIRST + _CHANNELS_LAST)}
        with hooked(known, after=note_layout), hooked(sites, after=keep):
            yield from objective.losses()

    objective.loss({}, losses)
    return {label: _joined(label, outputs[label]) for label in sites if label in outputs}


class _ChannelAxis(NamedTuple):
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
