"""What the optimiser is, and holds, for one parameter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor
from torch.optim import SGD

from landscape.errors import InputError
from landscape.probing.tensors.copies import copy_of
from landscape.results.directions import is_plain_sgd

Settings = Mapping[str, Any]
_WRAPPERS = ("AcceleratedOptimizer", "LightningOptimizer")


class OptimizerState(NamedTuple):
    """One parameter's optimiser, as `Probe.optimizer_state` gives it."""

    kind: type
    """The optimiser's class."""
    settings: Settings
    """The parameter's group, such as its `betas`, as it was for the update."""
    state: Mapping[str, Any]
    """A copy of the parameter's state, such as `exp_avg_sq`, as the update left it."""


def settings_in(groups: Sequence[Settings], live: Mapping[str, Tensor]) -> dict[str, Settings]:
    """Each parameter's settings by name, for those of the groups that are in `live`."""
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
    """That of the parameter `name`, with the `settings` that its update was made with."""
    parameter = live[name]
    (owner, *others) = (
        optimizer
        for optimizer in optimizers
        if any(p is parameter for group in optimizer.param_groups for p in group["params"])
    )
    if others:
        raise ValueError(f"{name} is trained by several optimisers")
    owner = unwrapped(owner)
    state = getattr(owner, "state", {}).get(parameter, {})
    return OptimizerState(type(owner), dict(settings[name]), copy_of(state))


def is_new(optimizer: Any) -> bool:
    """Whether it holds no state for any parameter."""
    return not any(getattr(optimizer, "state", {}).values())


def lacks_state(kind: type) -> InputError:
    """The error for a metric that reads a new optimiser's state. One gradient is no history."""
    return InputError(
        f"it reads the state of {kind.__name__}, such as its moments, and this one has none. "
        "Load the checkpoint's with optimizer.load_state_dict(...)"
    )


def in_model_order(
    lrs: Mapping[str, float], optimizers: Sequence[Any], live: Mapping[str, Tensor]
) -> dict[str, float]:
    """The rates, in an order that does not depend on that of the optimisers.

    The optimiser of the model's earliest parameter comes first. Each keeps its groups in order.
    """
    places = {name: place for place, name in enumerate(live)}
    firsts: dict[str, int] = {}
    for optimizer in optimizers:
        own = settings_in(optimizer.param_groups, live)
        firsts |= dict.fromkeys(own, min(map(places.__getitem__, own), default=0))
    return {name: lrs[name] for name in sorted(lrs, key=lambda name: firsts.get(name, 0))}


def are_plain_sgd(optimizers: Sequence[Any], groups: Iterable[Settings] | None = None) -> bool:
    """Whether they step by lr × the gradient that they are given; by default, as set now."""
    if groups is None:
        groups = (group for optimizer in optimizers for group in optimizer.param_groups)
    are_sgd = all(type(unwrapped(optimizer)) is SGD for optimizer in optimizers)
    return are_sgd and all(map(is_plain_sgd, groups))


def unwrapped(optimizer: Any) -> Any:
    """The optimiser inside a wrapper of accelerate or Lightning, which only passes the step on."""
    is_wrapper = any(kind.__name__ in _WRAPPERS for kind in type(optimizer).__mro__)
    return optimizer.optimizer if is_wrapper else optimizer
