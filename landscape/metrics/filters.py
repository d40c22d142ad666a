"""Tell weights from biases and gains, and take a weight's norm filter by filter."""

import torch
from torch import Tensor, nn

from landscape.probing import Probe
from landscape.torch_internals import TransposedConvolution


def kind_of(probe: Probe, name: str) -> str:
    """The kind of a parameter.

    `weight`; `bias`, as a normaliser's β is too; or `gain`, for γ and any other vector.
    """
    if "bias" in name.rpartition(".")[2]:
        return "bias"
    is_vector = probe.params[name].ndim < 2
    return "gain" if is_vector or probe.is_normaliser(owner_of(probe, name)) else "weight"


def owner_of(probe: Probe, name: str) -> nn.Module:
    """The module that holds a parameter."""
    return probe.modules[name.rpartition(".")[0]]


def unit_axis(owner: nn.Module) -> int | None:
    """The axis of a layer's weight that counts its units; None for a transposed convolution."""
    if type(owner).__name__ == "Conv1D":  # GPT-2's linear layer, whose weight is transposed
        return 1
    return None if isinstance(owner, TransposedConvolution) else 0


def filter_norms(weight: Tensor, owner: nn.Module) -> Tensor:
    """The norm of the weights into each output channel or unit, shaped to broadcast over them."""
    if unit_axis(owner) == 1:
        return torch.linalg.vector_norm(weight, dim=0, keepdim=True)
    if not isinstance(owner, TransposedConvolution):
        return torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)), keepdim=True)
    grouped = weight.unflatten(0, (owner.groups, -1))  # groups, inputs, outputs, positions
    norms = torch.linalg.vector_norm(grouped, dim=(1, *range(3, grouped.ndim)), keepdim=True)
    return norms.expand(-1, grouped.shape[1], *norms.shape[2:]).flatten(0, 1)


def per_output(norms: Tensor, owner: nn.Module) -> Tensor:
    """`filter_norms` in the shape of the layer's bias."""
    if isinstance(owner, TransposedConvolution):
        norms = norms.unflatten(0, (owner.groups, -1))[:, 0]
    return norms.flatten()
