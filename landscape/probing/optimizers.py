"""What the optimiser is, and holds, for one parameter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor
from torch.optim import SGD

from landscape.probing.tensors.copies import copy_of
from landscape.results.directions import is_plain_sgd

Settings = Mapping[str, Any]
_WRAPPERS = ("AcceleratedOptimizer", "LightningOptimizer")


class OptimizerState(NamedTuple):
    kind: type
    """The optimiser's class."""
    settings: Settings
    """The parameter's group, such as its `betas`, as it was for the update."""
    state: Mapping[str, Any]
    """A copy of the parameter's state, such as `exp_avg_sq`, as the update left it."""


def settings_in(groups: Sequence[Settings], live: Mapping[str, Tensor]) -> dict[str, Settings]:
    """By name, for those of the groups' parameters that are in `live`."""
    names = {id(parameter): name for name, parameter in live.items()}
    found: dict[str, Settings] = {}
    for group in groups:
        settings = {key: value for key, value in group.items() if key != "params"}
        found |= {names[id(p)]: settings for p in group["params"] if id(p) in names}
    return found


def optimizer_state(
    optimizers: Sequence[Any],
    live: Mapping[str, Tensor],
    settings: Mapping[str, Settings],
    name: str,
) -> OptimizerState:
    parameter = live[name]
    (owner, *others) = (
        optimizer
        for optimizer in optimizers
        if any(p is parameter for group in optimizer.param_groups for p in group["params"])
    )
    if others:
        raise ValueError(f"{name} is trained by several optimisers")
    owner = _unwrapped(owner)
    state = getattr(owner, "state", {}).get(parameter, {})
    return OptimizerState(type(owner), dict(settings[name]), copy_of(state))


def are_plain_sgd(optimizers: Sequence[Any], groups: Iterable[Settings] | None = None) -> bool:
    """Whether they step by lr × the gradient that they are given; by default, as set now."""
    if groups is None:
        groups = (group for optimizer in optimizers for group in optimizer.param_groups)
    are_sgd = all(type(_unwrapped(optimizer)) is SGD for optimizer in optimizers)
    return are_sgd and all(map(is_plain_sgd, groups))


def _unwrapped(optimizer: Any) -> Any:
    """The wrappers of accelerate and Lightning only pass the step on."""
    is_wrapper = any(kind.__name__ in _WRAPPERS for kind in type(optimizer).__mro__)
    return optimizer.optimizer if is_wrapper else optimizer
