"""Put another normaliser, none, or noise in the place of any model's BN layers."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from landscape.errors import InputError
from landscape.models.stack import NoiseFactory, NormFactory
from landscape.torch_internals import BatchNormBase, children_of

_PLAIN = {0: nn.BatchNorm1d, 1: nn.BatchNorm1d, 2: nn.BatchNorm2d, 3: nn.BatchNorm3d}


class InPlaceOfBatchNorm(nn.Sequential):
    """A normaliser and what follows it. As BN does, it keeps a contiguous input contiguous."""

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        return output.contiguous() if input.is_contiguous() else output  # the model may `view` it


def batch_norms(model: nn.Module) -> dict[str, Any]:
    """The model's BN layers by name. One that is in several places has each of its names."""
    modules = model.named_modules(remove_duplicate=False)
    return {name: module for name, module in modules if name and isinstance(module, BatchNormBase)}


def replace_batch_norms(
    model: nn.Module,
    norm: NormFactory | Mapping[str, Any] | None,
    noise: NoiseFactory | None,
    inputs: Callable[[], Tensor],
) -> None:
    """Change the model in place. Its other layers and their weights stay as they are.

    Args:
        norm: Makes each new normaliser, which takes over γ and β. None leaves nothing in BN's
            place. A mapping keeps BN, with these attributes, such as `momentum`.
        noise: Makes what follows each normaliser, before an activation that is fused with it.
        inputs: Gives a batch, for when only a pass shows the axes of a layer's input.
    """
    places = batch_norms(model)
    if isinstance(norm, Mapping):
        for layer in places.values():
            vars(layer).update(norm)
        if not noise:
            return
    axes = _axes_after_channels(model, inputs)
    made: dict[nn.Module, nn.Module] = {}
    for name, layer in places.items():
        if layer not in made:
            made[layer] = _replacement(name, layer, axes[layer], norm, noise)
        owner, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(owner), attribute, made[layer])


def _replacement(
    name: str,
    layer: Any,
    axes: int,
    norm: NormFactory | Mapping[str, Any] | None,
    noise: NoiseFactory | None,
) -> nn.Module:
    plain = _plain_twin(layer, axes)
    fused = OrderedDict(children_of(layer))  # timm's BatchNormAct2d holds its activation
    if not _is_bn_and_then(layer, nn.Sequential(plain, *fused.values()), axes):
        raise InputError(
            f"{name} is a {type(layer).__name__}, which does more than BN, so it cannot be "
            "replaced. Give your model's function the arguments norm and noise"
        )
    parts: OrderedDict[str, nn.Module] = OrderedDict()
    if isinstance(norm, Mapping):
        parts["norm"] = plain
    elif norm:
        parts["norm"] = _taking_over(norm(layer.num_features, axes), plain)
    if noise:
        parts["noise"] = noise()
    return InPlaceOfBatchNorm(parts | fused) if parts or fused else nn.Identity()


def _axes_after_channels(model: nn.Module, inputs: Callable[[], Tensor]) -> dict[nn.Module, int]:
    """A `BatchNorm1d` takes N × C or N × C × L, so a copy of the model is tried."""
    layers = batch_norms(model)
    axes = {
        layer: 3 if isinstance(layer, nn.BatchNorm3d) else 2 * isinstance(layer, nn.BatchNorm2d)
        for layer in layers.values()
    }
    if all(axes.values()):
        return axes
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise InputError("BN cannot be replaced in a model with lazy layers; give them their sizes")
    twin = copy.deepcopy(model).eval()
    originals = {module: layers[name] for name, module in batch_norms(twin).items()}

    def note(module: nn.Module, arguments: Any) -> None:
        axes[originals[module]] = arguments[0].ndim - 2

    with ExitStack() as hooks, torch.no_grad(), torch.random.fork_rng(devices=[]):
        for module in originals:
            hooks.enter_context(module.register_forward_pre_hook(note))
        with torch.device("cpu"):
            batch = inputs()
        twin(batch.to(next(twin.parameters()).device))
    return axes


def _plain_twin(layer: Any, axes: int) -> nn.Module:
    """torch's own BN, with the layer's settings and state."""
    settings = (layer.eps, layer.momentum, layer.affine, layer.track_running_stats)
    return _taking_over(_PLAIN[axes](layer.num_features, *settings), layer)


def _taking_over(new: nn.Module, old: nn.Module) -> nn.Module:
    """γ and β, and between two kinds of BN the running statistics too."""
    state: dict[str, Tensor] = dict(old.named_parameters(recurse=False))
    state |= dict(old.named_buffers(recurse=False)) if isinstance(new, BatchNormBase) else {}
    for name, value in state.items():
        if isinstance(own := getattr(new, name, None), Tensor) and own.shape == value.shape:
            own.detach().copy_(value.detach())
            own.requires_grad_(value.requires_grad)
    return new


def _is_bn_and_then(layer: Any, parts: nn.Module, axes: int) -> bool:
    """Whether a subclass computes what `parts` do, in both modes, by trying copies."""
    if type(layer).__module__.startswith("torch.nn.") or torch.empty(0).is_meta:
        return True
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        x = torch.randn(64, layer.num_features, *[2] * axes)
        for is_training in (True, False):
            outputs = []
            for module in (layer, parts):
                torch.default_generator.manual_seed(0)
                try:
                    outputs.append(copy.deepcopy(module).cpu().float().train(is_training)(x + 0))
                except (RuntimeError, TypeError, ValueError):  # it takes other inputs than BN does
                    return False
            if outputs[0].shape != x.shape or not outputs[0].allclose(outputs[1], atol=1e-4):
                return False
    return True
