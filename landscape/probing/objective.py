"""The function being trained at one step: the loss on that step's batch, of the weights alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from landscape.errors import InputError
from landscape.probing.frozen import FrozenModules, copy_of, stand_in
from landscape.probing.precision import exact
from landscape.probing.randomness import RandomState
from landscape.probing.subject import Subject
from landscape.probing.vectors import Vector


class Point(NamedTuple):
    """The loss and its gradient at some weights."""

    loss: Tensor
    grad: Vector


@dataclass(frozen=True)
class Objective:
    """Every evaluation has the same batch, module state and random draws, and leaves no trace."""

    subject: Subject
    live: dict[str, nn.Parameter]
    values: dict[str, Tensor]
    """Every parameter's value before the step, frozen ones included."""
    modules: FrozenModules
    random_state: RandomState
    microbatches: Sequence[Any]

    @classmethod
    @torch.inference_mode(False)
    def capture(cls, subject: Subject, microbatches: Sequence[Any]) -> "Objective":
        live = subject.named_parameters()
        if any(map(nn.parameter.is_lazy, live.values())):
            raise InputError("the model has lazy modules; call it once before the first step")
        modules, generators = subject.modules_and_generators()
        frozen = FrozenModules(modules, uncopied=generators)
        values = {name: frozen.parameters[id(p)].detach() for name, p in live.items()}
        return cls(subject, live, values, frozen, RandomState(generators), copy_of(microbatches))

    def in_mode(self, training: bool) -> "Objective":
        """The model alone changes mode: a teacher that the loss function brings keeps its own."""
        return self.in_modes(dict.fromkeys(self.subject.model.modules(), training))

    def in_modes(self, modes: Mapping[nn.Module, bool]) -> "Objective":
        return replace(self, modules=self.modules.in_modes(modes))

    @torch.inference_mode(False)
    def on(self, microbatches: Sequence[Any]) -> "Objective":
        return replace(self, microbatches=copy_of(microbatches))

    @contextmanager
    def model_at(self, params: Vector) -> Iterator[nn.Module]:
        """The model as it was before the step, but for these parameters. Changes are discarded."""
        substitutes = {id(self.live[name]): value for name, value in params.items()}
        with exact(), self.random_state.replayed(), self.modules.standing_in(substitutes):
            yield self.subject.model

    def losses(self) -> Iterator[Tensor]:
        """Each microbatch's share of the mean loss. Call inside `model_at`."""
        for batch in self.microbatches:
            loss = self.subject.loss_fn(self.subject.model, copy_of(batch))
            if not isinstance(loss, Tensor) or loss.numel() != 1:
                got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(type(loss))
                raise TypeError(f"loss_fn must return a tensor of one number, not {got}")
            count = len(self.microbatches)
            yield loss.reshape(()) if count == 1 else loss.reshape(()) / count

    def leaves(self, params: Vector, wrt: Sequence[str]) -> dict[str, Tensor]:
        """`params`, with those named in `wrt` ready to be differentiated."""
        chosen = {name: params.get(name, self.values[name]) for name in wrt}
        return {**params} | {
            name: stand_in(value, self.live[name]).requires_grad_()
            for name, value in chosen.items()
        }

    def evaluate(
        self,
        params: Vector,
        wrt: Sequence[str],
        losses: Callable[[], Iterator[Tensor]] | None = None,
    ) -> Point:
        """The loss, and its gradient for the parameters in `wrt`.

        `losses` stands in for `self.losses`, to watch or shorten the forward pass.
        """
        leaves = self.leaves(params, wrt)
        total: Point | None = None
        with torch.enable_grad(), self.model_at(leaves):
            for loss in (losses or self.losses)():
                grad = self.gradient(loss, {name: leaves[name] for name in wrt})
                if total is not None:
                    loss, grad = loss + total.loss, {n: g + total.grad[n] for n, g in grad.items()}
                total = Point(loss.detach(), grad)
        assert total is not None
        return total

    def gradient(self, loss: Tensor, leaves: Vector, create_graph: bool = False) -> Vector:
        """Zero for parameters that the loss does not use."""
        live = [self.live[name] for name in leaves if self.live[name].requires_grad]
        inputs = [*leaves.values(), *live]
        found: Sequence[Tensor | None] = [None] * len(inputs)
        if loss.requires_grad:
            found = torch.autograd.grad(loss, inputs, allow_unused=True, create_graph=create_graph)
        if any(part is not None for part in found[len(leaves) :]):
            raise ValueError(
                "the loss uses parameters through a list or a view that was made earlier, so they "
                "cannot be probed; take them from the model during the call"
            )
        return {
            name: torch.zeros_like(leaf) if part is None else part.to_dense()
            for (name, leaf), part in zip(leaves.items(), found, strict=False)
        }
