"""The name that is true of a config group's contents, whichever file they came from."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

# By group, the name of each built-in `_target_`. Those in braces depend on an argument.
_NAMES: dict[str, dict[str | None, str]] = {
    "model": {
        "landscape.models.vgg": "vgg{depth}",
        "landscape.models.resnet": "resnet{depth}",
        "landscape.models.deep_linear": "dln",
        "landscape.models.mlp": "mlp",
        "landscape.models.Transformer": "transformer",
    },
    "norm": {
        None: "none",
        "landscape.models.lp_norm": "l{p}",
        "landscape.models.batch_norm": "batch",
        "landscape.models.ghost_norm": "ghost",
        "landscape.models.layer_norm": "layer",
        "landscape.models.group_norm": "group",
        "landscape.models.instance_norm": "instance",
    },
    "noise": {None: "none", "landscape.models.Noise": "paper"},
    "optimizer": {
        **{f"torch.optim.{kind}": kind.lower() for kind in ("SGD", "Adam", "AdamW")},
        "landscape.training.muon.Muon": "muon",
    },
    "schedule": {
        f"landscape.training.schedules.{kind}": kind for kind in ("constant", "cosine", "stepwise")
    },
    "data": {
        f"landscape.data.{kind}": kind.rpartition(".")[2]
        for kind in (
            *("cifar10", "cifar100", "fashion_mnist", "fashion_sample"),
            *("images", "regression", "text", "catalogue.fashion_subset"),
        )
    },
}
_SIZED = {"model": ("vgg11", "vgg16", "resnet20", "resnet56"), "norm": ("l1", "l2", "linf")}
_IN_PRINT = {
    "dln": "DLN",
    "mlp": "MLP",
    "transformer": "Transformer",
    "vgg": "VGG",
    "resnet": "ResNet",
}
GROUPS = tuple(_NAMES)


def built_in_name(group: str, node: Mapping[str, Any]) -> str | None:
    """The name for the node's `_target_` and arguments; `None` for a user's own target."""
    with suppress(KeyError, TypeError, ValueError):
        name = _NAMES[group][node.get("_target_")]
        sizes = {key: f"{float(node[key]):g}" for key in ("depth", "p") if f"{{{key}}}" in name}
        return name.format(**sizes)
    return None


def is_reserved(group: str, name: Any) -> bool:
    """Whether a built-in config has this name, so that readers take it to mean that config."""
    return name in (*_NAMES[group].values(), *_SIZED.get(group, ()))


def true_name(group: str, node: Mapping[str, Any]) -> Any:
    """`norm=l1 norm.p=2` is `l2`. A name of the user's own, and their own model's, stay."""
    name, target = node.get("name"), str(node.get("_target_"))
    if group == "model" and name == target.rpartition(".")[2] and node.get("model_name"):
        return node["model_name"]  # the argument of timm.create_model
    if not is_reserved(group, name):
        return name
    if built_in := built_in_name(group, node):
        return built_in
    return name if group == "model" or target in _NAMES[group] else target.rpartition(".")[2]


def with_true_names(config: Mapping[str, Any]) -> dict[str, Any]:
    """For the config of a `landscape run`."""
    if "_target_" not in config.get("model", {}):
        return dict(config)
    config = {key: value for key, value in config.items() if "." not in key}  # once left unused
    nodes = {group: config[group] for group in GROUPS if "name" in config.get(group, {})}
    return {**config, **{g: node | {"name": true_name(g, node)} for g, node in nodes.items()}}


def model_label(config: Mapping[str, Any]) -> str:
    """From a flat config: `VGG-11` for one of the library's networks, else the name as it is."""
    name, target = str(config.get("model.name") or ""), config.get("model._target_", "landscape.")
    if name == "custom":
        return str(config.get("model._target_")).rpartition(".")[2]
    family, depth = re.findall(r"^(.*?)(\d*)$", name, re.DOTALL)[0]
    if not str(target).startswith("landscape.") or family not in _IN_PRINT:
        return name
    return f"{_IN_PRINT[family]}-{depth}" if depth else _IN_PRINT[family]
