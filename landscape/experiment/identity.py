"""The config identifies the run: its hash, and what a result file holds of it."""

import copy
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from landscape.analysis.configs import KEYS_OF_WHERE_AND_HOW, flatten
from landscape.experiment.yaml_files import BUILT_IN, read_mapping
from landscape.results.revisions import revisions_of
from landscape.results.secrets import without_secrets
from landscape.results.writer import as_json

_KEYS_NOT_STORED = ("runs_dir", "data.path", "tensorboard")
KEYS_OUTSIDE_THE_HASH = (*_KEYS_NOT_STORED, *KEYS_OF_WHERE_AND_HOW)
_LEGACY_FILE = "legacy_defaults.yaml"
LEGACY_DEFAULTS = read_mapping(BUILT_IN / _LEGACY_FILE)


def legacy_defaults_in(config_dirs: Iterable[Path]) -> dict[str, Any]:
    """What the `legacy_defaults.yaml` of these folders hold, by dotted key."""
    files = filter(Path.is_file, (folder / _LEGACY_FILE for folder in config_dirs))
    return {key: old for file in files for key, old in flatten(read_mapping(file)).items()}


def run_hash(
    config: dict[str, Any],
    fingerprint: str,
    legacy: Mapping[str, Any] = {},
    with_secrets: bool = False,
) -> str:
    """`legacy` has a user's own legacy defaults, which count beside the built-in ones."""
    config = config if with_secrets else without_secrets(config)
    return _digest(config, fingerprint, [*KEYS_OUTSIDE_THE_HASH, *_unchanged(config, legacy)])


def arm_hash(config: dict[str, Any], fingerprint: str, legacy: Mapping[str, Any] = {}) -> str:
    """Equal for runs that differ in the seed alone."""
    return run_hash(_without(config, ["seed"]), fingerprint, legacy)


def shareable(config: dict[str, Any], legacy: Mapping[str, Any] = {}) -> dict[str, Any]:
    """The config as a result file holds it, without local paths.

    Legacy defaults are left out as from the hash, or older runs would seem to be of another set-up.
    """
    return as_json(_without(config, (*_KEYS_NOT_STORED, *_unchanged(config, legacy))))


def _digest(config: dict[str, Any], fingerprint: str, left_out: Iterable[str]) -> str:
    essence = _one_spelling(_without(config, left_out))
    text = json.dumps([essence, fingerprint, *revisions_of(config)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _unchanged(config: dict[str, Any], legacy: Mapping[str, Any]) -> list[str]:
    keys = []
    for entry, old in {**legacy, **LEGACY_DEFAULTS}.items():
        target, _, key = entry.rpartition(":")
        owner = _lookup(config, f"{key.rpartition('.')[0]}._target_")
        if target in ("", owner) and _lookup(config, key) == old:
            keys.append(key)
    return keys


def _lookup(config: Any, key: str) -> Any:
    for part in key.split("."):
        config = config.get(part) if isinstance(config, dict) else None
    return config


def _without(config: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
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
