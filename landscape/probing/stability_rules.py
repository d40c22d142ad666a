"""When an optimiser diverges on a quadratic loss.

To add an optimiser of torch, write its rule here, and list it in `_RULES`. An optimiser of your own
can instead have the static method `stability_rule(lr, settings, state)`.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from torch import Tensor
from torch.optim import SGD, Adam, AdamW

from landscape.probing.optimizers import OptimizerState, Settings, is_new, lacks_state, unwrapped


class StabilityLimit(NamedTuple):
    """One parameter's limit: training diverges once P^−½ (H + decay) P^−½ exceeds `threshold`."""

    threshold: float
    preconditioner: Tensor | float = 1.0
    """The diagonal of P."""
    decay: float = 0.0
    """The weight decay that is added to the gradient."""


class StabilityRule(Protocol):
    """Gives the limit from a parameter's learning rate, its group, and its state after the step."""

    def __call__(
        self, lr: float, settings: Settings, state: Mapping[str, Any]
    ) -> StabilityLimit: ...


def stability_limit(optimizer: OptimizerState, lr: float) -> StabilityLimit:
    """The limit of one parameter. A subclass may step otherwise, so it inherits no rule."""
    kind, settings, state = optimizer
    rule = _rule_of(kind)
    if settings.get("maximize"):
        raise ValueError("Stability does not take maximize=True; minimise the negative loss")
    return rule(lr, settings, state)


def check_optimizer(optimizer: Any) -> None:
    """Raise unless a checkpoint's optimiser has a rule, and the state that the rule reads."""
    kind = type(optimizer := unwrapped(optimizer))
    if _rule_of(kind) in (_adam, _adamw) and is_new(optimizer):
        raise lacks_state(kind)


def _rule_of(kind: type) -> StabilityRule:
    if not (rule := getattr(kind, "stability_rule", None) or _RULES.get(kind)):
        known = ", ".join(each.__name__ for each in _RULES)
        raise ValueError(
            f"the threshold of {kind.__name__} is not known; Stability takes torch.optim's "
            f"{known}. UpdateSharpness needs no threshold, and serves any optimiser"
        )
    return rule


def _sgd(lr: float, settings: Settings, state: Mapping[str, Any]) -> StabilityLimit:
    momentum, threshold = settings["momentum"], _edge(lr)
    if momentum:
        gain = 1 + 2 * momentum if settings["nesterov"] else 1 - settings["dampening"]
        threshold = threshold * (1 + momentum) / gain
    return StabilityLimit(threshold, 1.0, float(settings["weight_decay"]))


def _adam(lr: float, settings: Settings, state: Mapping[str, Any]) -> StabilityLimit:
    edge, decay = _edge(lr), float(settings["weight_decay"])
    beta1, beta2 = map(float, settings["betas"])
    if settings.get("decoupled_weight_decay"):
        edge, decay = edge - decay, 0.0
    threshold = edge * (1 + beta1) / (1 - beta1)
    if not state or not (steps := float(state["step"])):  # it has had no gradient, and stays put
        return StabilityLimit(threshold, math.inf, decay)
    squares = state["max_exp_avg_sq" if settings["amsgrad"] else "exp_avg_sq"]
    root = (squares / (1 - beta2**steps)).sqrt()
    return StabilityLimit(threshold, (1 - beta1**steps) * (root + settings["eps"]), decay)


def _adamw(lr: float, settings: Settings, state: Mapping[str, Any]) -> StabilityLimit:
    return _adam(lr, {**settings, "decoupled_weight_decay": True}, state)


def _edge(lr: float) -> float:
    return 2 / lr if lr else math.inf


_RULES: dict[type, StabilityRule] = {SGD: _sgd, Adam: _adam, AdamW: _adamw}
