"""Hessian-vector products by double backward; forward-mode ones are wrong through BN."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from landscape.probing.curvature import hessian_check
from landscape.probing.curvature.known_operations import unknown_operations
from landscape.probing.curvature.second_order import FastSecondOrder, Replacing, ThirdOrder
from landscape.probing.notices import Use, listed
from landscape.probing.placement.shards import local, split_like
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.objective import Objective, total
from landscape.probing.tensors.within_modes import grad_within_modes
from landscape.probing.tensors.workspace import is_out_of_memory


class Hessian:
    """Of the parameters in `names`, at the step's weights but for those in `at`.

    Keeps the gradient's graph, so that each product costs one backward pass. Where the objective
    keeps no graphs, each product builds them again, one microbatch at a time.
    """

    def __init__(
        self,
        objective: Objective,
        names: Sequence[str],
        at: Vector | None = None,
        checked: bool = True,
    ) -> None:
        self._objective, self._names = objective, names
        self._at = at = {name: part.detach() for name, part in (at or {}).items()}
        self._streams = not objective.keeps_graphs and len(objective.microbatches) > 1
        self._unknown: set[str] = set()
        with self._naming_missing_derivatives():
            try:
                with objective.ranks.together():
                    shares = self._differentiate(at, FastSecondOrder(objective.masks))
            except RuntimeError as error:
                # A gradient penalty or torch.func needs a third derivative.
                if is_out_of_memory(error):
                    raise
                with objective.ranks.together():
                    shares = self._differentiate(at, ThirdOrder(objective.masks))
        self.loss = objective.mean(total(shares))
        self.failure: tuple[str, str] | None = None
        """The cause and the text, if the products failed their check."""
        if checked:
            self._check(at)

    def __call__(self, vector: Vector) -> dict[str, Tensor]:
        """The block of the Hessian for the parameters that `vector` names, times `vector`."""
        objective = self._objective
        objective.tracked.notices.note_use(Use.OTHER_WEIGHTS)
        if self.failure:
            objective.tracked.notices.fail_running_metric(*self.failure)
        vector = {n: local(split_like(part, objective.live[n])) for n, part in vector.items()}
        with objective.ranks.together():
            own = self._streamed(vector) if self._streams else self._times(vector)
        return objective.mean_vector(own)

    def _streamed(self, vector: Vector) -> dict[str, Tensor]:
        summed: dict[str, Tensor] = {}

        def add_product() -> None:
            for name, part in self._times(vector).items():
                summed[name] = summed[name] + part if name in summed else part

        kind = ThirdOrder if isinstance(self._forms, ThirdOrder) else FastSecondOrder
        self._differentiate(self._at, kind(self._objective.masks), add_product)
        return summed

    def _times(self, vector: Vector) -> dict[str, Tensor]:
        pairs = [
            (gradient[name], part.to(gradient[name]))
            for gradient in self._gradients
            for name, part in vector.items()
            if gradient[name].requires_grad
        ]
        leaves = [self._leaves[name] for name in vector]
        product: Sequence[Tensor | None] = [None] * len(leaves)
        if pairs:
            outputs, directions = zip(*pairs, strict=True)
            with self._naming_missing_derivatives(), self._backward_pass() as grad:
                product = grad(outputs, leaves, directions, retain_graph=True, allow_unused=True)
        return {
            name: torch.zeros_like(leaf) if part is None else part.detach().to_dense()
            for name, leaf, part in zip(vector, leaves, product, strict=True)
        }

    def _differentiate(
        self, at: Vector, forms: Replacing, with_each_graph: Callable[[], None] = lambda: None
    ) -> list[Tensor]:
        objective = self._objective
        self._forms, self._gradients, shares = forms, [], []
        self._recomputes, self._unknown = False, set()
        with objective.conditions(), torch.enable_grad():
            self._parameters = objective.parameters_at(at, self._names)
            self._leaves = {n: self._parameters[id(objective.live[n])] for n in self._names}
            with objective.running(self._parameters):
                for loss in objective.losses(lambda: forms):
                    self._unknown |= unknown_operations([loss])
                    replaced = forms.replacements
                    with forms:
                        gradient = objective.gradient(loss, self._leaves, True, create_graph=True)
                    self._recomputes |= forms.replacements > replaced
                    self._gradients.append(gradient)
                    shares.append(loss.detach())
                    if self._streams:
                        with_each_graph()
                        self._gradients.clear()
                        del loss, gradient
                now = objective.random_state.current()
        self._drew = bool(now.moved_since(objective.random_state))
        return shares

    @contextmanager
    def _backward_pass(self) -> Iterator[Callable[..., Sequence[Tensor | None]]]:
        """Activation checkpointing runs modules again in there, and must find them as they were."""
        objective = self._objective
        with objective.conditions(), objective.running(self._parameters), torch.enable_grad():
            is_sharded = objective.tracked.parallelism.is_sharded
            if self._recomputes or is_sharded or objective.widening.has_acted:
                with self._forms, objective.widening:
                    yield grad_within_modes
            else:
                yield torch.autograd.grad

    @contextmanager
    def _naming_missing_derivatives(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            missing = re.search(r"derivative for '?(?:aten::)?([\w.]+)'? is not impl", str(error))
            if is_out_of_memory(error) or not (missing or self._unknown):
                raise
            named = (
                missing[1].removesuffix("_backward") if missing else listed(sorted(self._unknown))
            )
            raise ValueError(
                f"torch has no second derivative of {'' if missing else 'one of '}{named}, so "
                "this loss has no Hessian here. Write that operation with simpler ones, or leave "
                f"out the metrics of curvature ({error!s:.200})"
            ) from error

    def _check(self, at: Vector) -> None:
        objective = self._objective
        if objective.ranks.any(self._drew and self._forms.has_replaced_attention):
            _check_same_loss(self.loss, objective.loss(at))
        operations = set().union(
            *objective.ranks.each(self._unknown | self._forms.hooked_operations)
        )
        if unchecked := operations - objective.tracked.checked_operations:
            other = partial(Hessian, checked=False)
            if text := hessian_check.check(objective, self._names, unchecked, other):
                self.failure = f"Hessian of {sorted(unchecked)}", text
            else:
                objective.tracked.checked_operations |= unchecked


def _check_same_loss(found: Tensor, trained: Tensor) -> None:
    """In case a fused kernel's mask could not be read from it."""
    if (found - trained).abs() > 64 * torch.finfo(found.dtype).eps * trained.abs().clamp_min(1):
        raise ValueError(
            "the Hessian needs attention's math backend, and with it the loss changes, as when "
            "a fused kernel draws another dropout mask. Measure with mode='eval', or train "
            "under torch.nn.attention.sdpa_kernel(SDPBackend.MATH)"
        )
