"""The update rule that takes away BN's own tuning of the learning rate."""

from collections.abc import Iterable

import torch
from torch import Tensor


class ProjectedSGD(torch.optim.Optimizer):
    """SGD, after which each convolution's filters are scaled back to their first norms.

    The projection is part of `step`, so a probe along the update includes it. It leaves the
    function unchanged only where BN follows every convolution.
    """

    def __init__(self, params: Iterable[Tensor], lr: float) -> None:
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (p for p in group["params"] if p.grad is not None):
                state = self.state[weight]
                if weight.ndim == 4 and "first_norms" not in state:
                    state["first_norms"] = _filter_norms(weight)
                weight.add_(weight.grad, alpha=-group["lr"])
                if "first_norms" in state:
                    weight.mul_(state["first_norms"] / _filter_norms(weight))


def _filter_norms(weight: Tensor) -> Tensor:
    return torch.linalg.vector_norm(weight, dim=(1, 2, 3), keepdim=True)
