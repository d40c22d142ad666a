"""Along which direction a metric looked: lr × gradient, or the optimiser's real update."""

from collections.abc import Mapping
from typing import Any

ALONG_THE_UPDATE = "along_the_update"
"""A table's attribute: true if its direction, whatever its name, was the step really taken."""


def is_plain_sgd(settings: Mapping[str, Any]) -> bool:
    """Whether `torch.optim.SGD` steps by lr × gradient with these settings."""
    return not any(settings.get(key) for key in ("momentum", "weight_decay", "maximize"))


def trains_by_plain_sgd(config: Mapping[str, Any]) -> bool:
    """`is_plain_sgd`, for a config of `landscape run`. Clipping shortens the step."""
    optimizer = config.get("optimizer", {})
    is_sgd = optimizer.get("_target_") in ("torch.optim.SGD", "torch.optim.sgd.SGD")
    return is_sgd and is_plain_sgd(optimizer) and not config.get("train", {}).get("clip")
