"""Refuse a setting that the runs of a command would not use as it was meant."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from landscape.analysis.configs import flatten
from landscape.errors import InputError

# These find their own files in a folder of data sets, and refuse any other data.
_PUBLISHED = tuple(f"landscape.data.{name}" for name in ("cifar10", "cifar100", "fashion_mnist"))


def check_sizes_are_read(
    configs: Sequence[DictConfig], typed: Iterable[str], folders: Iterable[Path]
) -> None:
    """`size` and `sizes` hold values for other keys to interpolate, and do nothing themselves.

    A scale's file may hold a value that only some experiments read.
    """
    raw: list[Any] = [OmegaConf.to_container(config) for config in configs]
    in_the_runs = json.dumps([{**each, "hydra": each["hydra"]["sweeper"]} for each in raw])
    for key in typed:
        is_swept = json.dumps(key) in in_the_runs  # typing it then narrows the sweep
        if key.startswith(("size.", "sizes.")) and not (is_swept or _is_read(key, in_the_runs)):
            raise InputError(f"no run of this command reads {key}; --show-config lists their keys")
    given = {key for each in raw for key in flatten({"size": each.get("size") or {}})}
    if unread := [key for key in given if not _is_read(key, in_the_runs)]:
        files = (file for folder in folders for file in folder.rglob("*.yaml"))
        anywhere = " ".join(file.read_text("utf-8", "replace") for file in files)
        for key in (key for key in sorted(unread) if not _is_read(key, anywhere)):
            raise InputError(f"no config reads {key}, so it would do nothing")


def check_groups_are_built(configs: Sequence[dict[str, Any]], typed: Collection[str]) -> None:
    """`norm=none` and `noise=none` have nothing to give their keys to."""
    for group in (group for group in ("norm", "noise") if f"{group}._target_" not in typed):
        nodes = [config[group] for config in configs if isinstance(config.get(group), dict)]
        unused = {key for node in nodes for key in node} - {"name", "_target_"}
        if unused and not any(node.get("_target_") for node in nodes):
            raise InputError(
                f"{group}.{min(unused)} would do nothing, because no run has a {group}"
            )


def check_one_data_set(configs: Sequence[DictConfig]) -> None:
    """For a command with a typed data.path. The configs are its runs' without that."""
    nodes: list[Any] = [OmegaConf.to_container(config.data) for config in configs]
    kinds = {(node.get("_target_"), node.get("path")): node.get("name") for node in nodes}
    if len(kinds) > 1 and not all(target in _PUBLISHED for target, _ in kinds):
        raise InputError(
            f"data.path would replace the data of every run, but they read different data "
            f"({', '.join(map(str, kinds.values()))}). Give each its own command, or set the path "
            "in its YAML file"
        )


def _is_read(key: str, text: str) -> bool:
    """Itself, or as a part of a node that is read whole or by a computed key."""
    parts = key.split(".")
    parents = "|".join(re.escape(".".join(parts[:end])) for end in range(1, len(parts) + 1))
    return bool(
        re.search(
            rf"[{{:](({parents})(\}}|,|\.\$)|{re.escape(key)}\.|\.+{re.escape(parts[-1])}\b)", text
        )
    )
