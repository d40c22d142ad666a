"""Check the plain keys of a resolved config, and give each value one spelling."""

import copy
import difflib
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from landscape.errors import InputError
from landscape.experiment.identity import LEGACY_DEFAULTS
from landscape.experiment.limits import check_sizes, is_built_in
from landscape.results.directions import trains_by_plain_sgd

Rule = tuple[str, Callable[[Any], bool]]

_COUNT: Rule = ("a whole number, 1 or more", lambda v: type(v) is int and v >= 1)
_INTERVAL: Rule = ("a whole number, 1 or more, or null", lambda v: v is None or _COUNT[1](v))
_POSITIVE: Rule = ("a number above 0", lambda v: type(v) in (int, float) and 0 < v < math.inf)
_SWITCH: Rule = ("true or false", lambda v: type(v) is bool)
_ANYTHING: Rule = ("", lambda v: True)
_RULES: dict[str, Rule] = {
    "seed": ("a whole number, 0 or more", lambda v: type(v) is int and 0 <= v < 2**63),
    "device": (
        "auto, cpu, cuda or cuda:N (no other device is supported)",
        lambda v: _matches(r"auto|cpu|cuda(:\d+)?", v),
    ),
    "dtype": ("float32 or float64", lambda v: v in ("float32", "float64")),
    "threads": _INTERVAL,
    "runs_dir": ("a folder", lambda v: v not in (None, "")),
    "tensorboard": _SWITCH,
    "scale": _ANYTHING,
    "experiment": _ANYTHING,
    "train.steps": _COUNT,
    "train.batch_size": _COUNT,
    "train.augment": _SWITCH,
    "train.clip": ("a number above 0, or null", lambda v: v is None or _POSITIVE[1](v)),
    "train.label_smoothing": (
        "from 0 to below 1",
        lambda v: type(v) in (int, float) and 0 <= v < 1,
    ),
    "train.decay_biases_and_norms": _SWITCH,
    "train.compile": _SWITCH,
    "train.tf32": _SWITCH,
    "train.deterministic": _SWITCH,
    "test.every": _INTERVAL,
    "measure.every": _COUNT,
    "measure.multiples": _ANYTHING,
    "measure.direction": (
        "auto, gradient or update",
        lambda v: v in ("auto", "gradient", "update"),
    ),
    "checkpoint.every": _INTERVAL,
    "snapshots.every": _INTERVAL,
    "optimizer.lr": _POSITIVE,
}
# Their other keys are the arguments of a `_target_`, which checks them itself.
_BUILT = ("model", "norm", "noise", "data", "optimizer", "schedule", "metrics")
_ALONG_THE_STEP = re.compile(
    r"landscape\..*\.(LossLandscape|GradientPredictiveness|BetaSmoothness)"
)


def checked(config: dict[str, Any]) -> dict[str, Any]:
    """A copy of the config in which each plain key is valid, and has one spelling."""
    config = {"metrics": {}} | copy.deepcopy(config)
    for group in _BUILT:
        if not isinstance(config.get(group), dict):
            raise InputError(
                f"{group} is a config group: choose it with {group}=NAME on the command line, or "
                f"with '- override /{group}: NAME' under 'defaults:' in a YAML file"
            )
    for section in {key.partition(".")[0] for key in _RULES if "." in key}:
        if not isinstance(config.get(section), dict):
            raise InputError(f"{section} holds keys of its own, as in {section}.KEY=VALUE")
    config["train"] = train_settings(config)
    config.setdefault("tensorboard", False)
    _check_known(config)
    for key, (expected, accepts) in _RULES.items():
        *parents, last = key.split(".")
        node = config.get(parents[0], {}) if parents else config
        node[last] = node.get(last) if key in ("runs_dir", "experiment") else number(node.get(last))
        if not accepts(node[last]):
            raise InputError(f"{key} must be {expected}, not {node[last]!r}")
    config["metrics"] = {k: v for k, v in config["metrics"].items() if v is not None}
    for name, metric in config["metrics"].items():
        if name in ("train", "test") or not isinstance(metric, dict) or "_target_" not in metric:
            raise InputError(
                f"metrics.{name} needs a _target_, and a name other than train or test"
            )
        if "every" in metric:
            metric["every"] = number(metric["every"])
    for node, key in ((config, "runs_dir"), (config["data"], "path")):
        if node.get(key) is not None:
            node[key] = str(Path(str(node[key])).expanduser().absolute())
    if is_built_in(config["data"]) and config["data"].get("validation") == 0:
        config["data"]["validation"] = None
    check_sizes(config)
    _choose_directions(config)
    return config


def train_settings(config: dict[str, Any]) -> dict[str, Any]:
    """The keys of `train`, with those that are newer than a stored run's config."""
    keys = (key for key in LEGACY_DEFAULTS if key.startswith("train."))
    return {key.removeprefix("train."): LEGACY_DEFAULTS[key] for key in keys} | config["train"]


def _choose_directions(config: dict[str, Any]) -> None:
    """Spell `auto` out, so that a run's hash follows from the direction that it is measured in."""
    chosen = "gradient" if trains_by_plain_sgd(config) else "update"
    is_asked_for = False
    for metric in config["metrics"].values():
        is_default = "direction" not in metric and _ALONG_THE_STEP.fullmatch(
            str(metric["_target_"])
        )
        if metric.get("direction") == "auto" or (is_default and chosen == "update"):
            metric["direction"], is_asked_for = chosen, True
    if config["measure"]["direction"] == "auto":
        config["measure"]["direction"] = chosen if is_asked_for else "gradient"


def number(value: Any) -> Any:
    """1e3, 1000.0 and "1000" are all 1000. Anything that is no number stays as it is."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _check_known(config: dict[str, Any]) -> None:
    for key, value in config.items():
        inner = [f"{key}.{name}" for name in value] if isinstance(value, dict) and value else [key]
        for name in [] if key in _BUILT else inner:
            if name not in _RULES:
                close = difflib.get_close_matches(name, _RULES, n=1)
                raise InputError(
                    f"unknown key {name!r}" + "".join(f"; did you mean {c!r}?" for c in close)
                )


def _matches(pattern: str, value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None
