"""What the loop really did in one step, seen through hooks on its parameters and optimisers."""

import inspect
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.amp import GradScaler
from torch.optim import Optimizer

from landscape.probing.numerics.switches import product_eps
from landscape.probing.observing.update_start import after_first_closure
from landscape.probing.optimizers import settings_in
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.snapshot import Flags
from landscape.probing.replay.tracked_model import rates_in
from landscape.probing.tensors.sketches import sketch
from landscape.torch_internals import run_newest_hooks_first, takes_step_hooks

_WITNESSES = 3  # parameters whose gradient is read again when the optimiser steps


class StepObserver:
    """Hooks that see one step's gradient, modes and learning rates.

    The gradient that counts is the sum of the loop's backward passes at w since it last zeroed
    `.grad`. It is read before the loop's own hooks, clipping and unscaling.
    """

    def __init__(self, objective: Objective, keeps_gradient: bool = False) -> None:
        self._objective, self._keeps_gradient = objective, keeps_gradient
        self.rates = objective.tracked.learning_rates(objective.replay.live)
        self._live = {name: objective.replay.live[name] for name in self.rates}
        groups = [group for each in objective.tracked.optimizers for group in each.param_groups]
        self.settings = settings_in(groups, self._live)
        self.flags: Flags | None = None
        """As they were in the first backward pass that counts."""
        self.flags_at_update: Flags | None = None
        self.product_eps = 0.0
        self.single_sketches: dict[str, Tensor] = {}
        """Of one backward pass, whose numbers show the type that it worked in."""
        self.whole_gradient: dict[str, Tensor] = {}
        self.at_update: dict[str, Tensor] = {}
        """Sketches of some of the gradients that the optimiser was given."""
        self.loss_scale = 1.0
        """That of the `GradScaler` which stepped the optimiser, if one did."""
        self.has_stepped = False
        self._accumulated: dict[str, Tensor] = {}
        self._taken: dict[str, Tensor] = {}  # by torch.autograd.grad as well
        self._latest: dict[str, Tensor] = {}
        self._updated: set[str] = set()
        self._has_moved_on = False

    @property
    def sketches(self) -> dict[str, Tensor]:
        """Of each parameter's gradient. Empty if the loop's gradient could not be seen."""
        return self._accumulated or self._taken

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for name, parameter in self._live.items():
                if name in self._objective.values and parameter.is_floating_point():
                    self._hook(name, parameter, hooks)
            for optimizer in _with_those_they_wrap(self._objective.tracked.optimizers):
                hooks.callback(optimizer.register_step_pre_hook(self._before_update).remove)
                note_rates = partial(self._note_rates, optimizer)
                hooks.callback(after_first_closure(optimizer, note_rates).remove)
                hooks.callback(optimizer.register_step_post_hook(self._after_update).remove)
            yield

    def _hook(self, name: str, parameter: Any, hooks: ExitStack) -> None:
        was_trained = parameter.requires_grad
        parameter.requires_grad_(True)  # a frozen one takes no hook, but the block may unfreeze it
        hooks.callback(parameter.register_hook(partial(self._on_gradient, name)).remove)
        on_accumulated = partial(self._on_accumulated, name)
        hooks.callback(parameter.register_post_accumulate_grad_hook(on_accumulated).remove)
        parameter.requires_grad_(was_trained)
        run_newest_hooks_first(parameter)  # the loop's own go after ours

    def _sketch(self, gradient: Tensor) -> Tensor:
        return sketch(self._objective.placement.local(gradient))

    def _on_gradient(self, name: str, gradient: Tensor | None) -> None:
        if gradient is None or self._has_moved_on or name in self._updated:
            return
        if name in self._accumulated and self._was_zeroed(name):
            self._start_again()
            if self._has_moved_on:
                return
        if self.flags is None:
            self._note_conditions()
        self._latest[name] = part = self._sketch(gradient)
        self._taken[name] = self._taken[name] + part if name in self._taken else part
        self.single_sketches[name] = part
        if self._keeps_gradient:
            self.whole_gradient[name] = gradient.detach().to_dense().clone()

    def _on_accumulated(self, name: str, parameter: Tensor) -> None:
        if self._objective.placement.gathers_weights:
            self._on_reduced(name, parameter)
        elif (part := self._latest.pop(name, None)) is not None:
            so_far = self._accumulated.get(name)
            self._accumulated[name] = part if so_far is None else so_far + part

    def _on_reduced(self, name: str, parameter: Tensor) -> None:
        """FSDP calls no other hook, and `.grad` is then the sum so far, over all ranks."""
        if name in self._updated or parameter.grad is None:
            return
        if name in self._accumulated and not self._is_at_start(name):
            return
        if self.flags is None:
            self._note_conditions()
        self._accumulated[name] = self.single_sketches[name] = self._sketch(parameter.grad)

    def _is_at_start(self, name: str) -> bool:
        local = self._objective.placement.local
        start = local(self._objective.values[name])
        return torch.equal(local(self._live[name].detach()).to(start.dtype), start)

    def pool(self) -> None:
        """After the step: from now on, the sketches are those of all ranks' gradient."""
        placement = self._objective.placement
        if placement.ranks.count > 1:
            self._accumulated = placement.pooled(self.sketches, are_means=False)
            self.at_update = placement.pooled(self.at_update)
            self.single_sketches = placement.pooled(self.single_sketches)
            self.has_stepped = placement.ranks.any(self.has_stepped)

    def _was_zeroed(self, name: str) -> bool:
        grad = self._live[name].grad
        return grad is None or bool(self._accumulated[name].any() and not grad.to_dense().any())

    def _start_again(self) -> None:
        """A pass at other weights, as SAM and L-BFGS make, ends the watch instead."""
        if not all(map(self._is_at_start, self._live.keys() & self._objective.values)):
            self._has_moved_on = True
            return
        self._accumulated = {n: s for n, s in self._accumulated.items() if not self._was_zeroed(n)}
        self.flags = None

    def _note_conditions(self) -> None:
        self.flags = self._objective.replay.snapshot.present_flags()
        self.product_eps = product_eps(self._objective.numerics.is_on_gpu)
        for optimizer in self._objective.tracked.optimizers:
            self._note_rates(optimizer)

    def _note_rates(self, optimizer: Optimizer) -> None:
        rates = rates_in(optimizer.param_groups, self._live)
        self.rates |= {name: rate for name, rate in rates.items() if name not in self._updated}
        settings = settings_in(optimizer.param_groups, self._live)
        self.settings |= {name: settings[name] for name in settings.keys() - self._updated}

    def _before_update(self, optimizer: Optimizer, *_: Any) -> None:
        if (scaler := _scaler_that_calls()) is not None:
            self.loss_scale = scaler.get_scale()
        # A scaler lets a fused optimiser skip its own step.
        self.has_stepped |= not getattr(optimizer, "found_inf", False)
        if self.flags is None and self.flags_at_update is None:
            self.flags_at_update = self._objective.replay.snapshot.present_flags()
        self._note_rates(optimizer)
        own = rates_in(optimizer.param_groups, self._live).keys() - self._updated
        by_itself = getattr(optimizer, "grad_scale", None)  # a fused optimiser unscales by itself
        for name in [n for n in reversed(self._live) if n in own and n in self._accumulated][
            :_WITNESSES
        ]:
            if (grad := self._live[name].grad) is not None:
                part = self._sketch(grad)
                self.at_update[name] = part if by_itself is None else part / by_itself.to(part)

    def _after_update(self, optimizer: Optimizer, *_: Any) -> None:
        self._updated |= rates_in(optimizer.param_groups, self._live).keys()


def _scaler_that_calls() -> GradScaler | None:
    """The scaler whose `step` is on the stack. It tells neither the optimiser nor a hook."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "step" and isinstance(frame.f_locals.get("self"), GradScaler):
            return frame.f_locals["self"]
    return None


def _with_those_they_wrap(optimizers: Sequence[Any]) -> list[Optimizer]:
    """Those that take hooks. Lookahead, SAM and accelerate's wrapper step another optimiser."""
    found = list(optimizers)
    for optimizer in found:
        held = getattr(optimizer, "__dict__", {}).values()
        found += [part for part in held if isinstance(part, Optimizer) and part not in found]
    return [each for each in found if takes_step_hooks(each)]
