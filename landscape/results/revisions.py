"""Corrections that change a config's numbers. Each gives the runs that it concerns a new hash."""

from collections.abc import Mapping
from typing import Any

NOISE_FREE_STATISTICS = "noise-free statistics"

_WITHOUT_RUNNING_STATISTICS = (
    None,
    *(f"landscape.models.{kind}_norm" for kind in ("layer", "group", "instance")),
)


def revisions_of(config: Mapping[str, Any]) -> list[str]:
    """Those that concern this config of `landscape run`."""
    return [NOISE_FREE_STATISTICS] if _has_noisy_statistics(config) else []


def _has_noisy_statistics(config: Mapping[str, Any]) -> bool:
    model, norm, noise = (config.get(key, {}).get("_target_") for key in ("model", "norm", "noise"))
    is_built_in = str(model).startswith("landscape.")
    return bool(noise) and not (is_built_in and norm in _WITHOUT_RUNNING_STATISTICS)
