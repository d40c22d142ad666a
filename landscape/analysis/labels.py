"""Names for arms and studies, from their configs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from landscape.analysis.arms import Arm, is_managed
from landscape.analysis.configs import differing_keys, without
from landscape.analysis.studies import MEASURING, Study
from landscape.results.run import FILE_NAME

_NORMS = {"none": "Plain", "batch": "BN", "ghost": "Ghost BN", "linf": "ℓ∞"}
_MODELS = {
    "vgg11": "VGG-11",
    "vgg16": "VGG-16",
    "dln": "DLN",
    "mlp": "MLP",
    "transformer": "Transformer",
}
_VARIANTS: dict[str, dict[Any, str]] = {
    "model.init": {"he": ", He init"},
    "model.skips": {False: ", no skips"},
    "model.zero_gamma": {True: ", γ = 0"},
    "model.norm_at": {"after": " after the nonlinearity"},
    "model.padding": {"included": " with padding"},
}
_KEYS = {
    "optimizer.lr": "lr",
    "train.batch_size": "batch",
    "train.steps": "steps",
    "norm.size": "groups of",
}
_MODEL_KEYS = {
    "model.dropout": "dropout",
    "model.dropout_at": "at",
    "model.init_scale": "initial weights ×",
}


def labels_of(arms: Sequence[Arm], *, brief: bool = False) -> dict[Arm, str]:
    """A different label for each arm: its kind, and each setting in which it differs from others.

    `brief` leaves out the settings where the kind alone tells an arm apart.
    """
    kinds = {arm: kind_of(arm) for arm in arms}
    details: dict[Arm, list[str]] = {arm: [] for arm in arms}
    if not brief or len(set(kinds.values())) < len(kinds):
        managed = [arm for arm in arms if is_managed(arm.example)]
        _add(details, managed, ("norm", "noise", "measure", *_VARIANTS, *MEASURING))
    # Whatever still shares a label is told apart by more keys, and at last by its file.
    for ignored in (("measure", *MEASURING), MEASURING, ()):
        for alike in _alike(kinds, details):
            _add(details, alike, ignored, most=3)
    for alike in _alike(kinds, details):
        for arm, name in zip(alike, _distinct_paths(alike), strict=True):
            details[arm].append(name)
    return {arm: ", ".join(filter(None, [kinds[arm], *details[arm]])) or _file(arm) for arm in arms}


def kind_of(arm: Arm) -> str:
    """`Plain`, `BN`, `BN + noise` and so on, or the `label` in the config."""
    if arm.config.get("label") is not None:
        return str(arm.config["label"])
    if not is_managed(arm.example):
        return "" if arm.config else _file(arm)
    norm, noise = arm.config.get("norm.name"), arm.config.get("noise.name")
    name = _norm(str(norm)) if norm else _model(arm.config)
    name += "".join(words.get(arm.config.get(key), "") for key, words in _VARIANTS.items())
    return name + {None: "", "none": "", "paper": " + noise"}.get(noise, f" + {noise} noise")


def describe(study: Study, others: Iterable[Study] = ()) -> str:
    """The net, data and scale; and what tells the study from any of `others` that reads alike."""
    text = _outline(study)
    alike = [other for other in others if other is not study and _outline(other) == text]
    if not alike:
        return text
    configs = [
        study.setup.fixed(each.shared)
        | {"experiment": each.experiment, "data": each.arms[0].data.get("fingerprint")}
        for each in (study, *alike)
    ]
    return ", ".join([text, *(_setting(configs[0], key) for key in _telling_keys(configs))])


def _outline(study: Study) -> str:
    shared = study.shared
    if not is_managed(study.arms[0].example):
        return "Own training loop"
    width, steps = shared.get("model.width"), shared.get("train.steps")
    model = _model(shared) + (f" of width {width}" if width else "")
    size = [steps and f"{steps:,} steps", study.scale and f"{study.scale} scale"]
    parts = [model, study.data, *size]
    return ", ".join(filter(None, parts))


def _norm(name: str) -> str:
    if re.fullmatch(r"l[\d.]+", name):
        return f"ℓ{name[1:]}"
    return _NORMS.get(name, f"{name} norm".capitalize())


def _model(config: Mapping[str, Any]) -> str:
    name = str(config.get("model.name") or "")
    if name == "custom":
        return str(config.get("model._target_")).rpartition(".")[2]
    if not str(config.get("model._target_", "landscape.")).startswith("landscape."):
        return name
    if re.fullmatch(r"resnet\d+", name):
        return f"ResNet-{config.get('model.depth', name.removeprefix('resnet'))}"
    return _MODELS.get(name, name)


def _add(
    details: dict[Arm, list[str]], arms: list[Arm], ignored: Iterable[str], most: int | None = None
) -> None:
    configs = [without(arm.config, (*ignored, "label")) for arm in arms]
    for key in _telling_keys(configs)[:most]:
        for arm in (arm for arm in arms if _applies(arm.config, key)):
            details[arm].append(_setting(arm.config, key))


def _applies(config: Mapping[str, Any], key: str) -> bool:
    return key in config and (key != "model.dropout_at" or bool(config.get("model.dropout")))


def _telling_keys(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that differ, less those that follow from a group's differing `name`."""
    keys = differing_keys(configs)

    def follows(key: str) -> bool:
        name = f"{key.rpartition('.')[0]}.name"
        if name == key or name not in keys or key in _KEYS:
            return False
        pairs = {(str(config.get(name)), str(config.get(key))) for config in configs}
        return max(Counter(group for group, _ in pairs).values()) == 1

    return [key for key in keys if not follows(key)]


def _setting(config: Mapping[str, Any], key: str) -> str:
    value = config.get(key)
    if key == "model.name":
        return _model(config)
    name = _KEYS.get(key, key.removesuffix(".name").removesuffix("._target_"))
    name = _MODEL_KEYS.get(name, name)
    exact = isinstance(value, float) and float(f"{value:g}") == value
    return f"{name} {value:g}" if exact else f"{name} {value}"


def _alike(kinds: dict[Arm, str], details: dict[Arm, list[str]]) -> list[list[Arm]]:
    groups = defaultdict(list)
    for arm, kind in kinds.items():
        groups[kind, *details[arm]].append(arm)
    return [arms for arms in groups.values() if len(arms) > 1]


def _file(arm: Arm) -> str:
    path = arm.example.path.absolute()
    return path.parent.name if path.name == FILE_NAME else path.stem


def _distinct_paths(arms: list[Arm]) -> list[str]:
    """The shortest ends of the paths that tell the arms apart."""
    if len({_file(arm) for arm in arms}) == len(arms):
        return [_file(arm) for arm in arms]
    paths = [arm.example.path.absolute().parts for arm in arms]
    longest = max(map(len, paths))
    length = next(
        (n for n in range(1, longest) if len({parts[-n:] for parts in paths}) == len(paths)),
        longest,
    )
    return [str(Path(*parts[-length:])) for parts in paths]
