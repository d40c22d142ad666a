"""The function being trained at one step: the loss on that step's batch, of the weights alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from landscape.probing.numerics.conditions import Numerics
from landscape.probing.placement.base import Placement
from landscape.probing.placement.ranks import Ranks
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.gradients import Leaves, gradient_of
from landscape.probing.replay.microbatches import LossFunction, Microbatches, MicrobatchStart
from landscape.probing.replay.saved_step import Replay, Weights
from landscape.probing.replay.tracked_model import TrackedModel
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.dtypes import UNWIDENED
from landscape.probing.tensors.sketches import sketch


class Point(NamedTuple):
    """The loss and its gradient at some weights."""

    loss: Tensor
    grad: Vector


UNMOVED: Vector = MappingProxyType({})
Losses = Callable[[], Iterator[Tensor]]
"""Stands in for `Objective.losses`, to watch or shorten the forward pass."""
Around = Callable[[], AbstractContextManager[Any]]
"""Gives a block for each call of the loss function."""


@dataclass(frozen=True)
class Objective:
    """A loss that has the same batch, module state and random draws at every evaluation.

    Everything that a `Probe` knows comes from `loss`, `evaluate` and `linearise`. None of them
    leaves a trace.
    """

    replay: Replay
    batches: Microbatches
    placement: Placement
    numerics: Numerics

    @classmethod
    @torch.inference_mode(False)
    def capture(
        cls,
        tracked: TrackedModel,
        microbatches: Sequence[Any],
        weights: Sequence[float] | None = None,
        copies: bool = True,
    ) -> "Objective":
        """The loss of these microbatches, around the model's present state.

        Without `copies`, it reads the live weights, which then must not change while it is used.
        """
        replay, placement = Replay.capture(tracked, copies), tracked.placement
        items = [copy_of(batch, least=UNWIDENED) for batch in microbatches]
        weights_used = list(replay.snapshot.live.values())
        numerics = Numerics.of(tracked.model, weights_used, placement.gathers_weights)
        return cls(replay, Microbatches(items, tracked.loss_fn, weights), placement, numerics)

    @property
    def tracked(self) -> TrackedModel:
        """The user's objects."""
        return self.replay.tracked

    @property
    def values(self) -> dict[str, Tensor]:
        """The weights w, at which the step began."""
        return self.replay.values

    @property
    def ranks(self) -> Ranks:
        """The processes that compute it together."""
        return self.placement.ranks

    def with_replay(self, **changes: Any) -> "Objective":
        """A copy whose `Replay` has these fields."""
        return replace(self, replay=replace(self.replay, **changes))

    def with_numerics(self, **changes: Any) -> "Objective":
        """A copy whose `Numerics` has these fields."""
        return replace(self, numerics=replace(self.numerics, **changes))

    @torch.inference_mode(False)
    def on(
        self, microbatches: Sequence[Any], weights: Sequence[float] | None = None
    ) -> "Objective":
        """The same state on other microbatches."""
        batches = Microbatches(list(map(copy_of, microbatches)), self.tracked.loss_fn, weights)
        return replace(self, batches=batches, placement=self.tracked.placement)

    @torch.inference_mode(False)
    def followed_by(self, batch: Any, weight: float, loss_fn: LossFunction | None) -> "Objective":
        """With one more microbatch, whose forward pass is about to run."""
        start = MicrobatchStart(self.replay.random_state.current(), loss_fn or self.batches.loss_fn)
        batch = copy_of(batch, least=UNWIDENED)
        return replace(self, batches=self.batches.followed_by(batch, weight, start))

    def loss(self, at: Weights = UNMOVED, losses: Losses | None = None) -> Tensor:
        """The loss, as a mean over the ranks."""
        # Not under no_grad, where attention takes another path and gradient penalties fail.
        with self._pass(at):
            own = total(loss.detach() for loss in (losses or self.losses)())
        return self.placement.mean(own)

    def evaluate(self, at: Weights, wrt: Sequence[str], losses: Losses | None = None) -> Point:
        """The loss, and its gradient for the parameters in `wrt`, as means over the ranks."""
        loss, grad = self._with_gradient(at, wrt, losses, None)
        return Point(loss, self.placement.mean_vector(grad, self.replay.live))

    def sketch(self, at: Weights, wrt: Sequence[str], losses: Losses | None = None) -> Point:
        """As `evaluate`, with a sketch in the place of each gradient, which is never kept whole."""
        loss, sketches = self._with_gradient(at, wrt, losses, sketch)
        return Point(loss, self.placement.pooled(sketches, are_means=False))

    def sketch_of(self, grad: Vector) -> dict[str, Tensor]:
        """What `sketch` gives for a gradient from `evaluate`."""
        return self.placement.pooled({n: sketch(self.placement.local(g)) for n, g in grad.items()})

    def linearise(
        self, leaves: Vector, forward: Around, backward: Callable[[], TorchFunctionMode]
    ) -> Iterator[Point]:
        """Inside `running`: each of this rank's shares of the loss, and its gradient with a graph.

        `forward()` and `backward()` give the function modes of the two passes. A parameter that
        the loss does not use is left out.
        """
        for loss in self.losses(forward):
            found: Sequence[Tensor | None] = [None] * len(leaves)
            if loss.requires_grad:
                inputs = list(leaves.values())
                found = self.numerics.gradient([loss], inputs, None, backward(), create_graph=True)
            yield Point(loss, {n: g for n, g in zip(leaves, found, strict=True) if g is not None})
            del loss, found  # and its graph, before the next one is built

    def losses(
        self, around: Around = nullcontext, carried: Sequence[nn.Module] = ()
    ) -> Iterator[Tensor]:
        """Inside `running` or `model_at`: each of this rank's shares of the loss.

        A step's microbatches hand their buffers on. Each batch of a data set sees those that the
        first saw, except in the `carried` modules.
        """
        is_reset = self.batches.is_data_set and len(self.batches) > 1
        reset = self.replay.snapshot.resetter(carried) if is_reset else None
        for index, batch in enumerate(self.batches.items):
            if reset and index:
                reset()
            batch, loss_fn = copy_of(batch, least=self.numerics.least), self.batches.begin(index)
            with self.numerics.forward(), around():
                loss = loss_fn(self.tracked.called, batch)
            yield self.batches.share(index, loss)
            del loss

    @contextmanager
    def conditions(self) -> Iterator[None]:
        """The block around all work with this objective and its vectors."""
        with self.numerics.conditions(), self.placement.arithmetic():
            yield

    def parameters_at(
        self, at: Weights, wrt: Sequence[str] = (), copies: bool = True
    ) -> dict[int, Tensor]:
        """Stand-ins for the parameters, for `running`. See `Replay.parameters_at`."""
        with self.conditions():
            return self.replay.parameters_at(at, wrt, self.numerics.least, copies)

    def leaves(self, parameters: Mapping[int, Tensor], wrt: Sequence[str]) -> dict[str, Tensor]:
        """Some of those copies, by name."""
        return {name: parameters[id(self.replay.live[name])] for name in wrt}

    @contextmanager
    def running(self, parameters: Mapping[int, Tensor]) -> Iterator[None]:
        """A block in which the model is as it was before the step, but for these parameters."""
        with self.conditions(), self.replay.running(parameters, self.numerics.least):
            yield

    @contextmanager
    def model_at(self, at: Weights = UNMOVED) -> Iterator[nn.Module]:
        """The model as it was before the step, but for these weights. Changes are discarded."""
        with self.running(self.parameters_at(at)):
            yield self.tracked.model

    @contextmanager
    def _pass(self, at: Weights, wrt: Sequence[str] = ()) -> Iterator[Leaves]:
        with self.ranks.together(), self.conditions(), torch.enable_grad():
            parameters = self.replay.parameters_at(at, wrt, self.numerics.least)
            with self.replay.running(parameters, self.numerics.least):
                copies = set(map(id, parameters.values()))
                yield Leaves(self.leaves(parameters, wrt), copies, self.replay.snapshot.live)

    def _with_gradient(
        self,
        at: Weights,
        wrt: Sequence[str],
        losses: Losses | None,
        reduce: Callable[[Tensor], Tensor] | None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        shares: list[Tensor] = []
        grad: dict[str, Tensor] = {}
        with self._pass(at, wrt) as leaves:
            for loss in (losses or self.losses)():
                share = self.batches.share_of_data(len(shares))
                shares.append(loss.detach())
                found = gradient_of(loss, leaves, self.numerics, share, reduce)
                # One by one, so that there are never three gradients.
                grad = {n: found.pop(n) + grad.pop(n) for n in wrt} if grad else found
            own = total(shares)
        return self.placement.mean(own), grad


def total(shares: Iterable[Tensor]) -> Tensor:
    """The sum of the microbatches' shares of a loss."""
    first, *others = shares
    return sum(others, first.clone())
