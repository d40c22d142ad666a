"""Hessian-vector products by double backward; forward-mode ones are wrong through BN."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from landscape.memory import is_out_of_memory
from landscape.probing.curvature import hessian_check
from landscape.probing.curvature.known_operations import unknown_operations
from landscape.probing.curvature.second_order import FastSecondOrder, Replacing, ThirdOrder
from landscape.probing.facts import ModelFacts
from landscape.probing.notices import Use, listed
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.objective import Objective, total


class Hessian:
    """The Hessian's products for the parameters in `names`, at w but for the weights in `at`.

    It keeps the gradient's graph, so that each product costs one backward pass. For a data set,
    each product builds the graphs again, one batch at a time. Without `facts`, it is not checked.
    """

    def __init__(
        self,
        objective: Objective,
        names: Sequence[str],
        at: Vector | None = None,
        facts: ModelFacts | None = None,
    ) -> None:
        self._objective, self._names = objective, names
        self._at = at = {name: part.detach() for name, part in (at or {}).items()}
        self._streams = objective.batches.is_data_set and len(objective.batches) > 1
        self._unknown: set[str] = set()
        with self._naming_missing_derivatives():
            try:
                with objective.ranks.together():
                    shares = self._differentiate(FastSecondOrder)
            except RuntimeError as error:
                # A gradient penalty or torch.func needs a third derivative.
                if is_out_of_memory(error):
                    raise
                with objective.ranks.together():
                    shares = self._differentiate(ThirdOrder)
        self.loss = objective.placement.mean(total(shares))
        self.failure: tuple[str, str] | None = None
        """The cause and the text, if the products failed their check."""
        self.facts = facts
        if facts:
            self._check(facts)

    def __call__(self, vector: Vector) -> dict[str, Tensor]:
        """The block of the Hessian for the parameters that `vector` names, times `vector`."""
        placement, live = self._objective.placement, self._objective.replay.live
        if self.facts:
            self.facts.notices.note_use(Use.OTHER_WEIGHTS)
            if self.failure:
                self.facts.notices.fail_running_metric(*self.failure)
        vector = {name: placement.local_like(part, live[name]) for name, part in vector.items()}
        with placement.ranks.together():
            own = self._streamed(vector) if self._streams else self._times(vector)
        return placement.mean_vector(own, live)

    def _streamed(self, vector: Vector) -> dict[str, Tensor]:
        summed: dict[str, Tensor] = {}

        def add_product() -> None:
            for name, part in self._times(vector).items():
                summed[name] = summed[name] + part if name in summed else part

        self._differentiate(type(self._forms), add_product)
        return summed

    def _times(self, vector: Vector) -> dict[str, Tensor]:
        objective = self._objective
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
            # Activation checkpointing runs modules again, and must find them as they were.
            mode = self._forms if self._forms.recomputes else None
            running = objective.running(self._parameters)
            with self._naming_missing_derivatives(), running, torch.enable_grad():
                product = objective.numerics.gradient(
                    outputs, leaves, directions, mode, retain_graph=True
                )
        return {
            name: torch.zeros_like(leaf) if part is None else part.detach().to_dense()
            for name, leaf, part in zip(vector, leaves, product, strict=True)
        }

    def _differentiate(
        self, kind: type[Replacing], with_each_graph: Callable[[], None] = lambda: None
    ) -> list[Tensor]:
        objective, shares = self._objective, []
        self._forms = forms = kind(objective.numerics.masks, objective.placement)
        self._gradients: list[Vector] = []
        self._unknown = set()
        self._parameters = objective.parameters_at(self._at, self._names)
        self._leaves = objective.leaves(self._parameters, self._names)
        with objective.running(self._parameters), torch.enable_grad():
            for loss, gradient in objective.linearise(self._leaves, forms.forward, forms.backward):
                self._unknown |= unknown_operations([loss])
                self._gradients.append(gradient)
                shares.append(loss.detach())
                if self._streams:
                    with_each_graph()
                    self._gradients.clear()
                    del loss, gradient
            start = objective.replay.random_state
            self._drew = bool(start.current().moved_since(start))
        return shares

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

    def _check(self, facts: ModelFacts) -> None:
        objective = self._objective
        if objective.ranks.any(self._drew and self._forms.has_replaced_attention):
            _check_same_loss(self.loss, objective.loss(self._at))
        operations = set().union(
            *objective.ranks.each(self._unknown | self._forms.hooked_operations)
        )
        if unchecked := operations - facts.checked_operations:
            if text := hessian_check.check(objective, self._names, unchecked, Hessian):
                self.failure = f"Hessian of {sorted(unchecked)}", text
            else:
                facts.checked_operations |= unchecked


def _check_same_loss(found: Tensor, trained: Tensor) -> None:
    """In case a fused kernel's mask could not be read from it."""
    if (found - trained).abs() > 64 * torch.finfo(found.dtype).eps * trained.abs().clamp_min(1):
        raise ValueError(
            "the Hessian needs attention's math backend, and with it the loss changes, as when "
            "a fused kernel draws another dropout mask. Measure with mode='eval', or train "
            "under torch.nn.attention.sdpa_kernel(SDPBackend.MATH)"
        )
