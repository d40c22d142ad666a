"""The conditions of a pass, and the one place that chooses how a gradient is taken."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from landscape.errors import InputError
from landscape.probing.numerics.eager import eagerly, is_eager
from landscape.probing.numerics.masks import InputLayout, Masks, Place
from landscape.probing.numerics.switches import (
    full_precision_cudnn,
    full_precision_products,
    without_cudnn,
)
from landscape.probing.numerics.widening import AtLeast
from landscape.probing.tensors.dtypes import UNWIDENED, at_least
from landscape.probing.tensors.within_modes import grad_within_modes
from landscape.torch_internals import backward_within_modes

_UNSUPPORTED_DEVICES = ("mps", "xpu", "xla", "hpu", "npu", "mtia")


@dataclass(frozen=True)
class Numerics:
    """How a pass computes: eagerly, without autocast or TF32, and in at least the type `least`."""

    weight_types: frozenset[torch.dtype]
    is_on_gpu: bool
    avoids_cudnn: bool
    """cuDNN's recurrent layers have no double backward, and no backward in eval mode."""
    always_keeps_modes: bool
    """Whether a backward pass always needs the function modes of its forward pass."""
    least: torch.dtype = torch.float32
    layouts: Mapping[Place, InputLayout] = field(default_factory=dict)
    """What the step's dropout kernels were given, on a GPU."""

    @classmethod
    def of(cls, model: nn.Module, weights: Sequence[Tensor], keeps_modes: bool) -> "Numerics":
        """The conditions for a model, and for all the `weights` that its loss uses."""
        types, is_on_gpu = frozenset(w.dtype for w in weights), any(w.is_cuda for w in weights)
        # A quantised layer of bitsandbytes unpacks its weights to this type.
        unpacked = (vars(module).get("compute_dtype") for module in model.modules())
        types |= {kind for kind in unpacked if isinstance(kind, torch.dtype)}
        return cls(types, is_on_gpu, bool(recurrent_on_gpu(model)), keeps_modes)

    @contextmanager
    def conditions(self) -> Iterator[None]:
        """Turn off compilation, TF32, inference mode and the autocast that is on now."""
        with ExitStack() as stack:
            if not is_eager():
                stack.enter_context(eagerly())
                stack.enter_context(full_precision_products)
            if torch.is_inference_mode_enabled():
                stack.enter_context(torch.inference_mode(False))
            for device in ("cpu", "cuda"):
                if torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, enabled=False))
            if self.is_on_gpu:
                stack.enter_context(full_precision_cudnn)
            if self.avoids_cudnn:
                stack.enter_context(without_cudnn)
            yield

    def forward(self) -> AbstractContextManager[Any]:
        """The block around a call of the loss function."""
        return nullcontext() if self.least == UNWIDENED else self._widening

    def gradient(
        self,
        outputs: Sequence[Any],
        inputs: Sequence[Any],
        directions: Sequence[Tensor] | None = None,
        mode: TorchFunctionMode | None = None,
        **options: Any,
    ) -> Sequence[Tensor | None]:
        """`torch.autograd.grad`, with None for an input that is not used.

        Activation checkpointing runs modules again in there, and they must compute as before. So
        the widening, and the forward pass's other function `mode`, stay on if they had any effect.
        """
        if mode is None and not self._needs_modes:
            return torch.autograd.grad(outputs, inputs, directions, allow_unused=True, **options)
        with mode or nullcontext(), self._widening:
            return grad_within_modes(outputs, inputs, directions, allow_unused=True, **options)

    def backward(self, loss: Tensor, seed: float, others: Sequence[Tensor]) -> None:
        """`loss.backward()`, of `seed` times the loss. The `.grad` of the `others` stays."""
        before = [leaf.grad for leaf in others]
        try:
            for leaf in others:
                leaf.grad = None
            with self._widening if self._needs_modes else nullcontext():
                backward_within_modes(loss, torch.full_like(loss, seed))
        finally:
            for leaf, grad in zip(others, before, strict=True):
                leaf.grad = grad

    @property
    def _needs_modes(self) -> bool:
        return self.always_keeps_modes or self._widening.has_acted

    @cached_property
    def masks(self) -> Masks:
        """The step's dropout masks."""
        is_double = torch.float64 in self.weight_types
        return Masks(self.layouts, torch.float64 if is_double else torch.float32)

    @cached_property
    def _widening(self) -> AtLeast:
        types = self.weight_types | {torch.float32}
        widened = {kind for kind in types if at_least(kind, self.least) != kind}
        return AtLeast(self.least, widened, self.masks)


def refuse_unsafe_devices(model: nn.Module) -> None:
    """Raise if measuring would move a random generator that cannot be put back."""
    for kind in {parameter.device.type for parameter in model.parameters()}:
        if kind in _UNSUPPORTED_DEVICES:
            raise InputError(
                f"{kind} devices are not supported: their random generators are not saved, so "
                "measuring would change the training. Use the CPU or CUDA"
            )
    for name, module in recurrent_on_gpu(model).items():
        if module.dropout and module.num_layers > 1:
            raise InputError(
                f"cuDNN keeps the dropout state of {name or 'the model'} to itself, and "
                "measuring would reseed it. Set torch.backends.cudnn.enabled = False, or use "
                "single layers with nn.Dropout between them"
            )


def recurrent_on_gpu(model: nn.Module) -> dict[str, nn.RNNBase]:
    """The recurrent layers that cuDNN would run."""
    if not torch.cuda.is_initialized() or not torch.backends.cudnn.enabled:
        return {}
    recurrent = {n: m for n, m in model.named_modules() if isinstance(m, nn.RNNBase)}
    return {name: module for name, module in recurrent.items() if _is_on_gpu(module)}


def _is_on_gpu(module: nn.Module) -> bool:
    return next(module.parameters()).is_cuda
