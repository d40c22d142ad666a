"""The Gauss-Newton matrix JᵀH₀J, for the Jacobian J of a module's outputs z and H₀ = ∂²L/∂z².

The Hessian is that, plus Σ rₖ∇²zₖ for r = ∂L/∂z. So the first backward pass sends r − detach(r)
into the module. Its value is 0, which removes the sum, and its derivative is that of r.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing.curvature.hessian import DoubleBackward
from landscape.probing.curvature.hessian_check import times
from landscape.probing.replay.microbatches import LossFunction
from landscape.probing.replay.objective import Objective
from landscape.torch_internals import tree_map_only

_ADVICE = "Name the module that gives the logits or predictions, as in output='lm_head'"


def gauss_newton(
    objective: Objective, names: Sequence[str], module: nn.Module, copies: bool
) -> DoubleBackward:
    """The Gauss-Newton matrix's products, for the outputs of `module`.

    What reaches the loss past the module, such as a weight penalty, keeps its own Hessian.
    """
    cut = _Cut(module)
    batches = objective.batches.wrapped(lambda loss_fn: partial(cut.loss, loss_fn))
    matrix = DoubleBackward(replace(objective, batches=batches), names, copies=copies)
    with objective.replay.random_state.replayed():
        times(matrix, {name: torch.randn_like(objective.values[name]) for name in names})
    if not cut.has_curvature:
        raise ValueError(
            "the loss does not curve in the outputs, as when the model ends in log_softmax, or "
            f"loss_fn does not call it as a module. So the Gauss-Newton matrix is 0. {_ADVICE}"
        )
    return matrix


class _Cut:
    def __init__(self, module: nn.Module) -> None:
        self._module, self._is_in_loss_fn = module, False
        self.has_curvature = False

    def loss(self, loss_fn: LossFunction, model: nn.Module, batch: Any) -> Tensor:
        self._is_in_loss_fn = True
        try:
            with self._module.register_forward_hook(self._mark_all):
                return loss_fn(model, batch)
        finally:
            self._is_in_loss_fn = False

    def _mark_all(self, module: nn.Module, inputs: Any, outputs: Any) -> Any:
        return tree_map_only(Tensor, self._mark, outputs)

    def _mark(self, output: Tensor) -> Tensor:
        if output.requires_grad:
            output = output.clone()  # so that the module's own uses of it are not marked
            output.register_hook(self._without_value)
        return output

    def _without_value(self, grad: Tensor | None) -> Tensor | None:
        if self._is_in_loss_fn:
            raise ValueError("a loss with a gradient penalty has no Gauss-Newton matrix")
        if grad is None:
            return None
        if not torch.is_grad_enabled():  # in the second backward pass
            self.has_curvature = self.has_curvature or bool(grad.any())
            return None
        if grad.ndim == 0 and not grad.requires_grad:
            raise ValueError(f"the model returns its loss, or a term of it. {_ADVICE}")
        return grad - grad.detach()
