"""Hessian-vector products by double backward; forward-mode ones are wrong through BN."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from landscape.probing.objective import Objective
from landscape.probing.second_order import FastSecondOrder
from landscape.probing.vectors import Vector


class Hessian:
    """Of the parameters in `names`, at the step's weights but for those in `at`.

    Keeps the gradient's graph, so that each product costs one backward pass.
    """

    def __init__(
        self, objective: Objective, names: Sequence[str], at: Vector | None = None
    ) -> None:
        self._objective = objective
        self._leaves = objective.leaves(at or {}, names)
        try:
            self._differentiate(FastSecondOrder())
        except RuntimeError:  # a gradient penalty, checkpointing or torch.func needs stock layers
            self._differentiate(nullcontext())

    def _differentiate(self, layers: AbstractContextManager[object]) -> None:
        objective = self._objective
        self._gradients = []
        shares = []
        with self._differentiable_twice():
            losses = objective.losses()
            for _ in objective.microbatches:
                with layers:
                    loss = next(losses)
                self._gradients.append(objective.gradient(loss, self._leaves, create_graph=True))
                shares.append(loss.detach())
            drew = objective.random_state.current().moved_since(objective.random_state)
        self.loss = torch.stack(shares).sum()
        if drew:
            self._check_draws(shares, layers)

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
        # Gradient checkpointing runs modules again in this pass: not the live ones, then.
        with self._differentiable_twice():
            product = torch.autograd.grad(
                outputs, leaves, directions, retain_graph=True, materialize_grads=True
            )
        return {name: part.detach() for name, part in zip(vector, product, strict=True)}

    @contextmanager
    def _differentiable_twice(self) -> Iterator[None]:
        """Fused attention has no double backward."""
        model = self._objective.model_at(self._leaves)
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), model:
            yield

    def _check_draws(self, shares: list[Tensor], layers: AbstractContextManager[object]) -> None:
        """A fused attention kernel draws its dropout mask in its own way."""
        with torch.enable_grad(), self._objective.model_at(self._leaves), layers:
            trained = torch.stack([loss.detach() for loss in self._objective.losses()])
        found = torch.stack(shares)
        rounding = 64 * torch.finfo(found.dtype).eps * trained.abs().clamp_min(1)
        if ((found - trained).abs() > rounding).any():
            raise ValueError(
                "the Hessian needs attention's math backend, and with it the loss changes, as when "
                "a fused kernel draws another dropout mask. Measure with mode='eval', or train "
                "under torch.nn.attention.sdpa_kernel(SDPBackend.MATH)"
            )
