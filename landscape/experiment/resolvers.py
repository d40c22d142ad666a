"""Functions for `conf/`, so that derived values follow what is typed on the command line."""

import math
from collections.abc import Iterable
from typing import NoReturn

from omegaconf import OmegaConf

from landscape.errors import InputError


def register_resolvers() -> None:
    """Make these functions known to OmegaConf."""
    for resolver in (product, divide, steps_for, last_step, refuse):
        OmegaConf.register_new_resolver(resolver.__name__, resolver, replace=True)


def product(*factors: float) -> float:
    """The factors multiplied."""
    return math.prod(map(float, factors))


def divide(values: Iterable[float], divisor: float) -> list[float]:
    """Rounded, so that 0.03 / 0.1 is the multiple 0.3 that another metric has probed already."""
    return [float(f"{value / float(divisor):.12g}") for value in values]


def steps_for(examples: float, batch_size: float) -> int:
    """The steps that see this many examples. A batch size below 1 is refused by its own check."""
    return math.ceil(float(examples) / max(1, float(batch_size)))


def last_step(steps: float) -> float:
    """The interval that measures the first step and the last."""
    return max(1, float(steps) - 1)


def refuse(message: str) -> NoReturn:
    """Stands in for a value that is not known yet: a run that needs it stops with the message."""
    raise InputError(message)
