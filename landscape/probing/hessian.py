"""Hessian-vector products by double backward; forward-mode ones are wrong through BN."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from landscape.probing.objective import Objective
from landscape.probing.precision import exact
from landscape.probing.vectors import Vector


class Hessian:
    """Keeps the gradient's graph, so that each product costs one backward pass."""

    def __init__(self, objective: Objective, names: Sequence[str]) -> None:
        self._objective = objective
        self._leaves = objective.leaves({}, names)
        self._gradients = []
        shares = []
        # Fused attention has no double backward.
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), objective.model_at(self._leaves):
            for loss in objective.losses():
                self._gradients.append(objective.gradient(loss, self._leaves, create_graph=True))
                shares.append(loss.detach())
        self.loss = torch.stack(shares).sum()

    def __call__(self, vector: Vector) -> dict[str, Tensor]:
        """The block of the Hessian for the parameters that `vector` names, times `vector`."""
        pairs = [
            (gradient[name], part.to(gradient[name]))
            for gradient in self._gradients
            for name, part in vector.items()
            if gradient[name].requires_grad
        ]
        leaves = [self._leaves[name] for name in vector]
        if not pairs:
            return {name: torch.zeros_like(self._leaves[name]) for name in vector}
        outputs, directions = zip(*pairs, strict=True)
        with exact():
            product = torch.autograd.grad(
                outputs, leaves, directions, retain_graph=True, materialize_grads=True
            )
        return {name: part.detach() for name, part in zip(vector, product, strict=True)}
