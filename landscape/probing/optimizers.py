"""What the optimiser is, and holds, for one parameter."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from landscape.probing.copies import copy_of

Settings = Mapping[str, Any]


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
    if type(owner).__name__ == "AcceleratedOptimizer":  # it only passes the step on
        owner = owner.optimizer
    state = getattr(owner, "state", {}).get(parameter, {})
    return OptimizerState(type(owner), dict(settings[name]), copy_of(state))
