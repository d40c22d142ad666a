"""The config names the run: its hash, and its folder's label."""

import copy
import hashlib
import json
import re
from typing import Any

from landscape.analysis.names import with_true_names
from landscape.results.writer import as_json

# These cannot change a number, or change it only as other hardware does.
KEYS_OUTSIDE_THE_HASH = (
    "runs_dir",
    "data.path",
    "device",
    "threads",
    "checkpoint",
    "snapshots",
    "experiment",
    "scale",
)

# A key that is added to an existing config goes here, with the value that keeps the earlier
# behaviour. It is left out of the hash while it has that value, so finished runs stay finished.
# `TARGET:KEY` holds for that `_target_` alone, since another's default for the key may differ.
LEGACY_DEFAULTS: dict[str, Any] = {
    "train.tf32": False,
    "landscape.models.vgg:model.norm_at": "before",
    "landscape.models.vgg:model.dropout": 0,
    "landscape.models.vgg:model.dropout_at": "hidden",
    "landscape.models.vgg:model.init_scale": 1,
    "landscape.models.vgg:model.init": "glorot",
    "landscape.data.regression:data.targets": "gaussian",
    "landscape.models.deep_linear:model.init_scale": 1,
}


def run_hash(config: dict[str, Any], fingerprint: str) -> str:
    return _digest(config, fingerprint, KEYS_OUTSIDE_THE_HASH)


def arm_hash(config: dict[str, Any], fingerprint: str) -> str:
    """Equal for runs that differ in the seed alone."""
    return _digest(config, fingerprint, (*KEYS_OUTSIDE_THE_HASH, "seed"))


def label(config: dict[str, Any]) -> str:
    config = with_true_names(config)
    model, norm = config["model"].get("name"), config["norm"].get("name")
    parts = [
        model,
        {None: None, "none": "plain"}.get(norm, norm),
        "noisy" if config["noise"].get("_target_") else None,
        f"lr{config['optimizer']['lr']:g}",
        f"seed{config['seed']}",
    ]
    return "-".join(re.sub(r"[^\w.+-]", "_", str(part))[:40] for part in parts if part)


def shareable(config: dict[str, Any]) -> dict[str, Any]:
    """The config as a result file holds it, without local paths.

    Later keys are left out as from the hash, or older runs would seem to be of another set-up.
    """
    return as_json(_without(config, ("runs_dir", "data.path", *_unchanged(config))))


def _digest(config: dict[str, Any], fingerprint: str, left_out: tuple[str, ...]) -> str:
    essence = _one_spelling(_without(config, (*left_out, *_unchanged(config))))
    text = json.dumps([essence, fingerprint], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _unchanged(config: dict[str, Any]) -> list[str]:
    keys = []
    for entry, old in LEGACY_DEFAULTS.items():
        target, _, key = entry.rpartition(":")
        owner = _lookup(config, f"{key.rpartition('.')[0]}._target_")
        if target in ("", owner) and _lookup(config, key) == old:
            keys.append(key)
    return keys


def _lookup(config: Any, key: str) -> Any:
    for part in key.split("."):
        config = config.get(part) if isinstance(config, dict) else None
    return config


def _without(config: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    config = copy.deepcopy(config)
    for key in keys:
        parent, _, last = key.rpartition(".")
        node = (_lookup(config, parent) or {}) if parent else config
        node.pop(last, None)
    return config


def _one_spelling(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _one_spelling(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_one_spelling(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
