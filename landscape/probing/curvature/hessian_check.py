"""Compare one Hessian-vector product with a finite difference of the gradient, in float64."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from landscape.probing.curvature.finite_differences import FiniteDifferences
from landscape.probing.curvature.hessian import DoubleBackward
from landscape.probing.placement.vectors import Vector, distance, norm
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.plain_pass import PlainPass
from landscape.probing.tensors.copies import tensors_in
from landscape.torch_internals import is_in_custom_function

# Relative steps, each with its tolerance. The first crosses no kink, and the last suits a function
# that works in float32 inside. A wrong product agrees with none.
_TRIALS = ((1e-9, 1e-4), (1e-7, 1e-4), (1e-5, 1e-4), (1e-3, 3e-3))
_NARROW_TOLERANCE = 0.005
_JITTER = 1e-3  # off the kinks on which weights of exactly 0 sit


def error_of(hessian: DoubleBackward, plain: PlainPass, names: Sequence[str]) -> float | None:
    """How far a product is from finite differences: 0 if it agrees, None if they cannot tell."""
    if (wide := plain.in_float64) is not None:
        with suppress(RuntimeError, TypeError):  # such as a second derivative without float64
            return _least_error(wide.objective, names)
    differences = FiniteDifferences(plain, names, _NARROW_TOLERANCE)
    objective = plain.objective
    with objective.replay.random_state.replayed():
        vector = {name: torch.randn_like(objective.values[name]) for name in names}
    estimate, product = differences.times(vector), times(hessian, vector)
    error = float(distance(product, estimate) / norm(estimate).clamp_min(1e-300))
    return None if differences.failure else error if error > 2 * _NARROW_TOLERANCE else 0


def times(hessian: DoubleBackward, vector: Vector) -> Vector:
    """One product, as a new vector."""
    hessian(vector, product := {name: torch.zeros_like(part) for name, part in vector.items()})
    return product


def _least_error(objective: Objective, names: Sequence[str]) -> float:
    """0 if the product agrees in float64, or if there are no finite numbers to compare."""
    generator = np.random.default_rng(0)

    def draw(name: str) -> Tensor:
        value = objective.values[name]
        size = float(norm({name: value})) / math.sqrt(value.numel() or 1) or 0.01
        drawn = torch.tensor(generator.standard_normal(value.shape), device=value.device)
        return objective.placement.laid_out(size * drawn, value)

    at = {name: objective.values[name] + _JITTER * draw(name) for name in names}
    vector = {name: draw(name) for name in names}
    product = times(DoubleBackward(objective, names, at), vector)
    held = _HoldDetached()
    size = norm(objective.evaluate(at, names, partial(objective.losses, lambda: held)).grad)
    errors = []
    for step, tolerance in _TRIALS:
        for holding in (False, True) if objective.ranks.any(held.values) else (False,):
            ahead, behind = (
                objective.evaluate(
                    {name: at[name] + signed * vector[name] for name in names},
                    names,
                    partial(objective.losses, held.replaying()) if holding else None,
                ).grad
                for signed in (step, -step)
            )
            estimate = {name: (ahead[name] - behind[name]) / (2 * step) for name in names}
            gap, scale = distance(product, estimate), torch.maximum(norm(product), norm(estimate))
            if not gap > tolerance * scale + 1e-14 * size / step:
                return 0
            errors.append(float(gap / scale))
    return min(errors)


class _HoldDetached(TorchFunctionMode):
    """The Hessian holds fixed what the loss detaches, or computes under `no_grad` as spectral norm
    does. So a finite difference may do so too.
    """

    def __init__(self, replayed: Sequence[Tensor] | None = None) -> None:
        super().__init__()
        self.values: list[Tensor] = []
        self._replayed = None if replayed is None else iter(replayed)

    def replaying(self) -> Callable[[], "_HoldDetached"]:
        mode = _HoldDetached(self.values)
        return lambda: mode

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and _cuts_the_graph(function, args, result):
            if self._replayed is not None:
                return next(self._replayed, result).clone()
            self.values.append(result.clone())
        return result


def _cuts_the_graph(function: Callable[..., Any], args: Any, result: Tensor) -> bool:
    # What a custom function hides is what is looked for.
    if is_in_custom_function() or result.requires_grad:
        return False
    if any(result is given for given in args):  # it works in place
        return False
    is_cut = function is Tensor.detach or not torch.is_grad_enabled()
    return is_cut and any(given.requires_grad for given in tensors_in(args))
