"""Corrections that change a config's numbers. Each gives the runs that it concerns a new hash."""

from collections.abc import Mapping
from typing import Any

NOISE_FREE_STATISTICS = "noise-free statistics"
RECOMPUTED_SURFACES = "recomputed surfaces"
WARM_UP_AS_A_SHARE = "warm-up as a share"
EAGER_RANDOM_NUMBERS = "eager random numbers"

_WITHOUT_RUNNING_STATISTICS = (
    None,
    *(f"landscape.models.{kind}_norm" for kind in ("layer", "group", "instance")),
)


def revisions_of(config: Mapping[str, Any]) -> list[str]:
    """Those that concern this config of `landscape run`."""
    model, noise, schedule, train = (
        config.get(k, {}) for k in ("model", "noise", "schedule", "train")
    )
    warmup = schedule.get("warmup") if _is_built_in(schedule) else None
    concerns = {
        NOISE_FREE_STATISTICS: noise.get("_target_") and _may_keep_statistics(config),
        RECOMPUTED_SURFACES: surfaces_in_eval_mode(config) and _may_keep_statistics(config),
        WARM_UP_AS_A_SHARE: isinstance(warmup, float) and 0 < warmup < 1,
        EAGER_RANDOM_NUMBERS: train.get("compile") and model.get("dropout"),
    }
    return [revision for revision, applies in concerns.items() if applies]


def surfaces_in_eval_mode(config: Mapping[str, Any]) -> list[str]:
    """The names of the metrics that recompute running statistics over a surface."""
    return [
        name
        for name, metric in config.get("metrics", {}).items()
        if _is_built_in(metric) and metric["_target_"].endswith("Surface")
        if metric.get("mode") == "eval" and metric.get("recompute", True)
    ]


def _may_keep_statistics(config: Mapping[str, Any]) -> bool:
    norm = config.get("norm", {}).get("_target_")
    return not _is_built_in(config.get("model", {})) or norm not in _WITHOUT_RUNNING_STATISTICS


def _is_built_in(node: Mapping[str, Any]) -> bool:
    return str(node.get("_target_")).startswith("landscape.")
