"""The function being trained at one step: the loss on that step's batch, of the weights alone.

Everything that a `Probe` knows comes from three calls: `Objective.loss`, `Objective.evaluate` for
the gradient too, and `Hessian` for products. With several ranks, each of the three gives the mean
over the ranks.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from landscape.errors import InputError
from landscape.probing.numerics.masks import Layout, Masks, Place
from landscape.probing.numerics.switches import full_precision_cudnn, without_cudnn
from landscape.probing.numerics.widening import (
    UNWIDENED,
    AtLeast,
    at_least,
    clone_at_least,
    eager_full_precision,
)
from landscape.probing.placement.ranks import Ranks
from landscape.probing.placement.sharded_arithmetic import sharded_arithmetic
from landscape.probing.placement.shards import (
    local,
    sharded_like,
    split_like,
    stand_in,
)
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.shifts import Shift
from landscape.probing.replay.snapshot import Flags, ModuleSnapshot
from landscape.probing.replay.tracked_model import LossFunction, TrackedModel
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.randomness import RandomState
from landscape.probing.tensors.within_modes import grad_within_modes
from landscape.probing.tensors.workspace import buffer_like, copy_all


class Point(NamedTuple):
    """The loss and its gradient at some weights."""

    loss: Tensor
    grad: Vector


Weights = Vector | Shift
"""Parameters that are left out keep their values."""
UNMOVED: Vector = MappingProxyType({})
Losses = Callable[[], Iterator[Tensor]]
"""Stands in for `Objective.losses`, to watch or shorten the forward pass."""


class Arrival(NamedTuple):
    """How a microbatch was met that was given during its step."""

    random_state: RandomState | None
    """A data loader may have drawn since the microbatch before."""
    loss_fn: LossFunction


@dataclass(frozen=True)
class Objective:
    """Every evaluation has the same batch, module state and random draws, and leaves no trace."""

    tracked: TrackedModel
    live: dict[str, nn.Parameter]
    values: dict[str, Tensor]
    """Every parameter's value before the step, frozen ones included."""
    snapshot: ModuleSnapshot
    random_state: RandomState
    microbatches: Sequence[Any]
    weights: Sequence[float] | None = None
    """Each microbatch's share of the loss, unless they are equal."""
    least: torch.dtype = torch.float32
    spare_buffers: list[dict[int, Tensor]] = field(default_factory=list)
    arrivals: Sequence[Arrival] = ()
    keeps_graphs: bool = True
    """Whether the Hessian may hold the graphs of several microbatches at once."""
    is_replicated: bool = False
    """Whether every rank has the same batches and random numbers, and so the same results."""
    layouts: Mapping[Place, Layout] = field(default_factory=dict)
    """Of what the step's dropout kernels were given, on a GPU."""
    statistics: Sequence[tuple[nn.Module, Vector]] = ()
    """Running statistics that take the place of these normalisers' own."""

    @classmethod
    @torch.inference_mode(False)
    def capture(
        cls,
        tracked: TrackedModel,
        microbatches: Sequence[Any],
        weights: Sequence[float] | None = None,
    ) -> "Objective":
        tracked.parallelism.reshard()
        live = tracked.named_parameters()
        if any(map(nn.parameter.is_lazy, live.values())):
            raise InputError("the model has lazy modules; call it once before the first step")
        tracked.refuse_unsafe_devices()
        belongings = tracked.belongings()
        snapshot = ModuleSnapshot(belongings)
        tracked.parallelism.prepare(snapshot.buffers)
        values = {name: sharded_like(snapshot.values[id(p)], p) for name, p in live.items()}
        random_state = RandomState(belongings.generators)
        batches = [copy_of(batch, least=UNWIDENED) for batch in microbatches]
        return cls(tracked, live, values, snapshot, random_state, batches, weights)

    def with_flags(self, flags: Flags) -> "Objective":
        return replace(self, snapshot=self.snapshot.with_flags(flags))

    def in_mode(self, training: bool) -> "Objective":
        """The model alone changes mode: a teacher that the loss function brings keeps its own."""
        flags = Flags({id(part): training for part in self.tracked.model.modules()})
        return replace(self.with_flags(flags), statistics=())

    @torch.inference_mode(False)
    def on(
        self, microbatches: Sequence[Any], weights: Sequence[float] | None = None
    ) -> "Objective":
        batches = [copy_of(batch) for batch in microbatches]
        return replace(
            self, microbatches=batches, weights=weights, arrivals=(), is_replicated=False
        )

    @torch.inference_mode(False)
    def followed_by(self, batch: Any, weight: float, loss_fn: LossFunction | None) -> "Objective":
        """With one more microbatch, whose forward pass is about to run."""
        arrival = Arrival(self.random_state.current(), loss_fn or self.tracked.loss_fn)
        return replace(
            self,
            microbatches=[*self.microbatches, copy_of(batch, least=UNWIDENED)],
            weights=[*(self.weights or ()), weight],
            arrivals=[*self.arrivals, arrival],
        )

    def in_float64(self) -> "Objective":
        return replace(self, least=torch.float64, spare_buffers=[])

    def loss(self, at: Weights = UNMOVED, losses: Losses | None = None) -> Tensor:
        # Not under no_grad, where attention takes another path and gradient penalties fail.
        with self._pass(at):
            own = total(loss.detach() for loss in (losses or self.losses)())
        return self.mean(own)

    def evaluate(self, at: Weights, wrt: Sequence[str], losses: Losses | None = None) -> Point:
        """The loss, and its gradient for the parameters in `wrt`."""
        shares = []
        grad: dict[str, Tensor] = {}
        with self._pass(at, wrt) as parameters:
            leaves = {name: parameters[id(self.live[name])] for name in wrt}
            for loss in (losses or self.losses)():
                shares.append(loss.detach())
                found = self.gradient(loss, leaves)
                # One by one, so that there are never three gradients.
                grad = {n: found.pop(n) + grad.pop(n) for n in wrt} if grad else found
            own = total(shares)
        return Point(self.mean(own), self.mean_vector(grad))

    @property
    def ranks(self) -> Ranks:
        return self.tracked.parallelism.ranks

    def mean(self, own: Tensor) -> Tensor:
        return own if self.is_replicated else self.ranks.mean(own)

    def mean_vector(self, own: dict[str, Tensor]) -> dict[str, Tensor]:
        """Of each rank's gradient or product. A shard's backward pass has taken it already."""
        if self.tracked.parallelism.is_sharded:
            return {n: sharded_like(part.contiguous(), self.live[n]) for n, part in own.items()}
        return own if self.is_replicated else self.ranks.means(own)

    @contextmanager
    def model_at(self, at: Weights = UNMOVED) -> Iterator[nn.Module]:
        """The model as it was before the step, but for these weights. Changes are discarded."""
        with self.conditions(), self.running(self.parameters_at(at)):
            yield self.tracked.model

    def parameters_at(
        self, at: Weights, wrt: Sequence[str] = (), buffers: dict[int, Tensor] | None = None
    ) -> dict[int, Tensor]:
        """Stand-ins for all parameters, by the id of the live ones.

        Each is a copy, since a forward pass may change a parameter, as a momentum encoder's does.
        Only a given tensor that is being differentiated goes in as it is.
        """
        buffers = {} if buffers is None else buffers
        moved = {id(self.live[n]): n for n in (at.vector if isinstance(at, Shift) else at)}
        parameters, unmoved, shifted = {}, [], {}
        for key, value in self.snapshot.values.items():
            name = moved.get(key)
            if name is not None and not isinstance(at, Shift) and at[name].requires_grad:
                parameters[key] = local(at[name])
                continue
            if (out := buffers.get(key)) is None:
                out = buffer_like(value, at_least(value.dtype, self.least))
                buffers[key] = out
            if name is None:
                unmoved.append((value, out))
            elif isinstance(at, Shift):
                shifted[name] = value, out
            else:
                out.copy_(local(split_like(at[name], self.live[name])))
            parameters[key] = nn.Parameter(out, self.snapshot.flags.requires_grad[key])
        copy_all(unmoved)
        if isinstance(at, Shift):
            at.write_all(shifted)
        for name in wrt:
            parameters[id(self.live[name])].requires_grad_()
        return parameters

    @contextmanager
    def running(self, parameters: Mapping[int, Tensor]) -> Iterator[None]:
        """The step's module state and random state, around these parameters."""
        if self.tracked.draws_between_passes:
            draws: AbstractContextManager[None] = self.random_state.replayed()
        else:
            draws = nullcontext()
            self.random_state.restore()
        parallelism = self.tracked.parallelism
        if parallelism.is_sharded:
            with torch._C.DisableTorchFunction():  # an enclosing pass would gather them
                parameters = {k: stand_in(p, self.snapshot.live[k]) for k, p in parameters.items()}
        with draws, self.snapshot.swapped_in(parameters, self.least), parallelism.bypassed():
            for module, buffers in self.statistics:
                for name, value in buffers.items():
                    setattr(module, name, clone_at_least(value, self.least))
            self.tracked.swaps += 1
            try:
                yield
            finally:
                self.tracked.swaps -= 1

    @contextmanager
    def conditions(self) -> Iterator[None]:
        with eager_full_precision(), ExitStack() as switches:
            if self.tracked.parallelism.is_sharded:
                switches.enter_context(sharded_arithmetic(self.ranks))
            if self.is_on_gpu:
                switches.enter_context(full_precision_cudnn)
                if self.tracked.recurrent_on_gpu():  # no double backward, and none in eval mode
                    switches.enter_context(without_cudnn)
            yield

    def losses(
        self, around: Callable[[], AbstractContextManager[Any]] = nullcontext
    ) -> Iterator[Tensor]:
        """Each microbatch's share of the loss. Call inside `model_at`.

        `around` is entered around each call of the loss function.
        """
        count = len(self.microbatches)
        for index, batch in enumerate(self.microbatches):
            batch, loss_fn = copy_of(batch, least=self.least), self.tracked.loss_fn
            if self.arrivals:
                random_state, loss_fn = self.arrivals[index]
                if random_state is not None:
                    random_state.restore()
            with nullcontext() if self.least == UNWIDENED else self.widening, around():
                loss = loss_fn(self.tracked.called, batch)
            if not isinstance(loss, Tensor) or loss.numel() != 1:
                got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(type(loss))
                raise TypeError(f"loss_fn must return a tensor of one number, not {got}")
            loss = loss.reshape(()) if loss.ndim else loss
            if self.weights is not None:
                yield loss * self.weights[index]
            else:
                yield loss if count == 1 else loss / count

    def gradient(
        self, loss: Tensor, leaves: Vector, within_modes: bool = False, **options: Any
    ) -> dict[str, Tensor]:
        """Zero for parameters that the loss does not use."""
        live = [self.live[name] for name in leaves if self.live[name].requires_grad]
        is_sharded = self.tracked.parallelism.is_sharded
        inputs = [*leaves.values(), *([] if is_sharded else live)]
        found: Sequence[Tensor | None] = [None] * len(inputs)
        if loss.requires_grad and (within_modes or is_sharded or self.widening.has_acted):
            with self.widening:
                found = grad_within_modes([loss], inputs, allow_unused=True, **options)
        elif loss.requires_grad:
            found = torch.autograd.grad(loss, inputs, allow_unused=True, **options)
        if any(part is not None for part in found[len(leaves) :]):
            raise ValueError(
                "the loss uses parameters through a list or a view that was made earlier, so they "
                "cannot be probed; take them from the model during the call"
            )
        return {
            name: torch.zeros_like(leaf) if part is None else part.to_dense()
            for (name, leaf), part in zip(leaves.items(), found, strict=False)
        }

    @cached_property
    def widening(self) -> AtLeast:
        types = {parameter.dtype for parameter in self.snapshot.live.values()} | {torch.float32}
        widened = {kind for kind in types if at_least(kind, self.least) != kind}
        return AtLeast(self.least, widened, self.masks)

    @cached_property
    def masks(self) -> Masks:
        is_double = any(value.dtype == torch.float64 for value in self.snapshot.values.values())
        return Masks(self.layouts, torch.float64 if is_double else torch.float32)

    @cached_property
    def is_on_gpu(self) -> bool:
        return any(value.is_cuda for value in self.snapshot.values.values())

    @contextmanager
    def _pass(self, at: Weights, wrt: Sequence[str] = ()) -> Iterator[dict[int, Tensor]]:
        """Passes that follow one another share one set of buffers for their parameters."""
        buffers = self.spare_buffers.pop() if self.spare_buffers else {}
        with self.ranks.together(), self.conditions(), torch.enable_grad():
            parameters = self.parameters_at(at, wrt, buffers)
            with self.running(parameters):
                yield parameters
        self.spare_buffers.append(buffers)


def total(shares: Iterable[Tensor]) -> Tensor:
    first, *others = shares
    return sum(others, first.clone())


def checked_weights(weights: Any, count: int) -> list[float] | None:
    """The `weights=` of `count` microbatches, as numbers."""
    if weights is None:
        return None
    try:
        numbers = [float(weight) for weight in weights]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or not all(0 <= n < math.inf for n in numbers) or not any(numbers):
        raise InputError(
            f"weights must list each microbatch's share of the loss: {count} in all, none "
            f"negative and not all 0, not {weights!r:.80}"
        )
    return numbers
