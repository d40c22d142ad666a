"""What a metric sees: the loss around one training step, computed on demand and remembered."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing import activations, prefix
from landscape.probing.base_pass import BasePass, run_base_pass
from landscape.probing.frozen import copy_of
from landscape.probing.hessian import Hessian
from landscape.probing.layers import Layer, root_name
from landscape.probing.objective import Objective, Point
from landscape.probing.randomness import RandomState
from landscape.probing.vectors import Vector

DIRECTIONS = ("gradient", "update")


class Probe:
    """The function being trained at one step, before its update.

    Vectors are dicts keyed by the names of the trained parameters. All metrics share them, so
    they must not be changed in place.
    """

    def __init__(
        self,
        step: int,
        objective: Objective,
        lrs: Mapping[str, float],
        updated: Vector | None,
        skipped: bool = False,
        real_pass: BasePass | None = None,
    ) -> None:
        self.step = step
        self.skipped = skipped
        """Whether the step made no update, as when a `GradScaler` finds an overflow."""
        self.lrs: Mapping[str, float] = MappingProxyType(dict(lrs))
        """Each parameter's learning rate."""
        self.lr = next(iter(lrs.values()))
        """The learning rate of the first parameter group."""
        self.params: Vector = MappingProxyType(
            {name: value for name, value in objective.values.items() if name in lrs}
        )
        self.objective = objective
        self._updated = updated and MappingProxyType(updated)
        self._real_pass = real_pass
        self._rays: dict[tuple[float, str], Point] = {}
        self._activations: dict[Any, Mapping[str, Tensor]] = {}
        self._modes: dict[str, Probe] = {}
        self._shared: list[tuple[Tensor, int]] = []
        self._share(self.params)
        self._share(updated or {})

    @property
    def loss(self) -> Tensor:
        return self._base.point.loss

    @property
    def grad(self) -> Vector:
        return self._base.point.grad

    @cached_property
    def update(self) -> Vector:
        """What the optimiser really did: the weights after the step minus those before."""
        return self._share({name: self.updated[name] - w for name, w in self.params.items()})

    @property
    def updated(self) -> Vector:
        """The weights after the step."""
        if self._updated is None:
            raise ValueError("the next step's update is not known yet; only its start can be seen")
        return self._updated

    @property
    def mode(self) -> str:
        """`train`, `eval`, or `mixed` if the model's modules differ."""
        modes = set(self.objective.modules.modes[: len(self.modules)])
        return "mixed" if len(modes) > 1 else "train" if True in modes else "eval"

    @cached_property
    def modules(self) -> Mapping[str, nn.Module]:
        """The model's modules by name. While a metric runs, they are as before the step."""
        return self.objective.subject.named_modules()

    @property
    def layers(self) -> Mapping[str, Layer]:
        """The layers that this step calls, in order."""
        return self._base.layers

    @property
    def batches(self) -> Sequence[Any]:
        """A copy of the step's batch, or of its microbatches."""
        return copy_of(self.objective.microbatches)

    def descent(self, direction: str = "gradient") -> Vector:
        """The step d that `along` takes multiples of: lr · g, or minus the real update."""
        if direction not in DIRECTIONS:
            raise ValueError(f"direction must be one of {DIRECTIONS}, not {direction!r}")
        if direction == "update":
            return {name: -change for name, change in self.update.items()}
        return {name: self.lrs[name] * part for name, part in self.grad.items()}

    def along(self, multiple: float, direction: str = "gradient") -> Point:
        """The loss and gradient at w − multiple · d. NaN along an update that was skipped."""
        if direction == "update" and self.skipped:
            return Point(self.loss * math.nan, {n: g * math.nan for n, g in self.grad.items()})
        if (key := (float(multiple), direction)) not in self._rays:
            step = self.descent(direction)
            point = self.at({name: w - multiple * step[name] for name, w in self.params.items()})
            self._rays[key] = self._share_point(point)
        return self._rays[key]

    def at(self, params: Vector) -> Point:
        """The loss and gradient at other weights. Parameters left out keep their values."""
        return self.objective.evaluate(self._checked(params), list(self.params))

    def loss_at(self, params: Vector) -> Tensor:
        """As `at`, without the cost of a gradient."""
        # Not under no_grad, where attention takes another path and gradient penalties fail.
        with self.model(params), torch.enable_grad():
            return torch.stack([loss.detach() for loss in self.objective.losses()]).sum()

    def hvp(self, vector: Vector) -> Vector:
        """The Hessian times `vector`; for a vector of only some parameters, their block of it."""
        return self._hessian(self._checked(vector))

    def hvp_at(self, params: Vector) -> Hessian:
        """`hvp` at other weights. Keep the result while you multiply: it holds the graph."""
        return Hessian(self.objective, list(self.params), self._checked(params))

    def shifted_grads(self, layers: Sequence[str]) -> Iterator[tuple[str, Vector]]:
        """For each layer, its weights' gradient once all that acts before it has been updated."""
        shifted = {}
        for name in layers:
            layer = self.layers[name]
            if self.params.keys().isdisjoint(layer.earlier):
                yield name, {weight: self.grad[weight] for weight in layer.weights}
            else:
                shifted[name] = layer
        if shifted and self._base.is_chain:
            yield from prefix.shifted_gradients(self.objective, shifted, self.updated)
            return
        for name, layer in shifted.items():
            earlier = {key: self.updated[key] for key in layer.earlier if key in self.params}
            yield name, self.objective.evaluate(earlier, layer.weights).grad

    def activations(
        self, layers: Sequence[str] | None = None, channel_axis: int | None = None
    ) -> Mapping[str, Tensor]:
        """The outputs of the named modules, by default the layers, as (samples, channels).

        A model can say where a layer's activations are taken, with a method
        `activation_sites()` that maps layer names to module names.
        """
        if (key := (layers and tuple(layers), channel_axis)) not in self._activations:
            sites: dict[str, str] = getattr(
                self.objective.subject.model, "activation_sites", dict
            )()
            labels = layers or sites or self.layers
            modules = {label: self.module(sites.get(label, label)) for label in labels}
            recorded = activations.record(self.objective, modules, channel_axis)
            self._activations[key] = self._share(recorded)
        return self._activations[key]

    def module(self, name: str) -> nn.Module:
        modules = {root_name(self.modules): self.objective.subject.model, **self.modules}
        if name not in modules:
            raise ValueError(f"there is no module {name!r}; the layers are {list(self.layers)}")
        return modules[name]

    def model(self, params: Vector | None = None) -> AbstractContextManager[nn.Module]:
        """A `with` block in which the model is as it was before the step, and free to be run.

        What the block does to buffers, modes and random generators is discarded.
        """
        return self.objective.model_at(self._checked(params or {}))

    def in_mode(self, mode: str) -> "Probe":
        """The same step with every module in `train` or `eval` mode."""
        if mode not in ("train", "eval"):
            raise ValueError(f"mode must be 'train' or 'eval', not {mode!r}")
        if mode == self.mode:
            return self
        if mode not in self._modes:
            objective = self.objective.in_mode(mode == "train")
            self._modes[mode] = Probe(self.step, objective, self.lrs, self._updated, self.skipped)
        return self._modes[mode]

    def on(self, *microbatches: Any) -> "Probe":
        """The same step on another batch."""
        objective = self.objective.on(microbatches)
        return Probe(self.step, objective, self.lrs, self._updated, self.skipped)

    def was_modified(self) -> bool:
        """Whether one of the shared tensors has been changed in place."""
        changed = any(tensor._version != version for tensor, version in self._shared)
        return changed or any(probe.was_modified() for probe in self._modes.values())

    def drew_like(self, after_step: RandomState) -> bool:
        """Whether the generators that the loss draws from ended where the real step left them."""
        if "_base" not in vars(self):
            return True  # not worth a pass of its own
        after_probe = self._base.random_state_after
        drawn_from = after_probe.moved_since(self.objective.random_state)
        return drawn_from.isdisjoint(after_probe.moved_since(after_step))

    @cached_property
    def _base(self) -> BasePass:
        base = self._real_pass or run_base_pass(self.objective, list(self.params))
        return replace(base, point=self._share_point(base.point))

    @cached_property
    def _hessian(self) -> Hessian:
        return Hessian(self.objective, list(self.params))

    def _checked(self, vector: Vector) -> Vector:
        for name, part in vector.items():
            if name not in self.params:
                raise ValueError(f"{name!r} is not one of the trained parameters")
            if part.shape != (shape := self.params[name].shape):
                raise ValueError(f"{name!r} has shape {tuple(shape)}, not {tuple(part.shape)}")
        return {name: part.to(self.params[name]) for name, part in vector.items()}

    def _share(self, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        self._shared += [(tensor, tensor._version) for tensor in tensors.values()]
        return MappingProxyType(tensors)

    def _share_point(self, point: Point) -> Point:
        self._share({"loss": point.loss})
        return Point(point.loss, self._share(point.grad))
