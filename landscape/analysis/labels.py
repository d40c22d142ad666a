"""Names for arms and comparisons, from their configs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from landscape.analysis.arms import Arm, is_managed
from landscape.analysis.comparisons import MEASURING, Comparison
from landscape.analysis.configs import differing_keys, without
from landscape.analysis.names import model_label
from landscape.analysis.study_folder import StudyFolder
from landscape.results.run import FILE_NAME

# The trainer's own keys. A study names any others.
_KEYS = {"optimizer.lr": "lr", "train.batch_size": "batch", "train.steps": "steps"}
_IN_PRINT = {
    "optimizer.name": {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW", "muon": "Muon"},
    "norm.name": {"none": "no norm", "batch": "BN"},
}


def labels_of(arms: Sequence[Arm], *, brief: bool = False) -> dict[Arm, str]:
    """A different label for each arm: its kind, and each setting in which it differs from others.

    A tuned value is shown even if all arms share it. `brief` leaves out the settings where the kind
    alone tells an arm apart.
    """
    kinds = {arm: arm_kind(arm) for arm in arms}
    details: dict[Arm, list[str]] = {arm: [] for arm in arms}
    if not brief or len(set(kinds.values())) < len(kinds):
        managed = [arm for arm in arms if is_managed(arm.example)]
        in_the_kind = {key.removesuffix(".name") for arm in arms for key in arm.study.labels}
        _add(details, managed, (*in_the_kind, "measure", *MEASURING))
        for arm in managed:
            tuned = [key for key in arm.tuned if key not in arm.study.labels]
            details[arm] += (_setting(arm.config, key, arm.study) for key in tuned)
    # Whatever still shares a label is told apart by more keys, and at last by its file.
    for ignored in (("measure", *MEASURING), MEASURING, ()):
        for alike in _alike(kinds, details):
            _add(details, alike, ignored, most=3)
    for alike in _alike(kinds, details):
        for arm, name in zip(alike, _distinct_paths(alike), strict=True):
            details[arm].append(name)
    return {arm: _joined(kinds[arm], details[arm]) or _file(arm) for arm in arms}


def _joined(kind: str, details: Sequence[str]) -> str:
    """Nothing twice: a kind may start with the model's name, which is also a setting."""
    new = (part for part in dict.fromkeys(details) if not f"{kind}, ".startswith(f"{part}, "))
    return ", ".join(filter(None, [kind, *new]))


def arm_kind(arm: Arm) -> str:
    """The study's words for the arm, or the `label` in its config."""
    if arm.config.get("label") is not None:
        return str(arm.config["label"])
    if not is_managed(arm.example):
        return "" if arm.config else _file(arm)
    words = [_words(arm, key) for key in arm.study.labels] or [""]
    first, *others = [words[0] or model_label(arm.config), *filter(None, words[1:])]
    return first + "".join(part if part[0] == " " else f", {part}" for part in others)


def _words(arm: Arm, key: str) -> str:
    if (value := arm.config.get(key)) is None:
        return ""
    words = arm.study.words_for(key, value)
    return _setting(arm.config, key, arm.study) if words is None else words


def in_order(arms: Sequence[Arm]) -> list[Arm]:
    """By the order of the study's colours, and then by label, with numbers in their order."""
    labels, known = labels_of(arms), list(arms[0].study.colours if arms else ())

    def place(arm: Arm) -> tuple[int, list[Any]]:
        parts: list[Any] = re.split(r"(\d+\.?\d*(?:e-?\d+)?)", labels[arm])
        parts[1::2] = map(float, parts[1::2])
        return known.index(arm_kind(arm)) if arm_kind(arm) in known else len(known), parts

    return sorted(arms, key=place)


def describe(comparison: Comparison, others: Iterable[Comparison] = ()) -> str:
    """The net, data and scale; and what tells it from any of `others` that reads alike."""
    text = _outline(comparison)
    alike = [other for other in others if other is not comparison and _outline(other) == text]
    return ", ".join([text, *telling_settings(comparison, alike)])


def telling_settings(comparison: Comparison, others: Sequence[Comparison]) -> list[str]:
    """The comparison's settings that it does not share with all of `others`."""
    configs = [
        comparison.setup.fixed(each.shared)
        | {"experiment": each.experiment, "data": each.arms[0].data.get("fingerprint")}
        for each in (comparison, *others)
    ]
    study = comparison.arms[0].study
    return [_setting(configs[0], key, study) for key in _telling_keys(configs, study)]


def _outline(comparison: Comparison) -> str:
    shared = comparison.shared
    if not is_managed(comparison.arms[0].example):
        return "Own training loop"
    width, steps = shared.get("model.width"), shared.get("train.steps")
    model = model_label(shared)  # empty if the arms have different models
    model = f"{model or 'Nets'} of width {width}" if width else model
    size = [steps and f"{steps:,} steps", comparison.scale and f"{comparison.scale} scale"]
    parts = [model, comparison.data, *size]
    return ", ".join(filter(None, parts))


def _add(
    details: dict[Arm, list[str]], arms: list[Arm], ignored: Iterable[str], most: int | None = None
) -> None:
    configs = [without(arm.config, (*ignored, "label")) for arm in arms]
    for key in _telling_keys(configs, arms[0].study)[:most] if arms else ():
        for arm in (arm for arm in arms if _applies(arm, key)):
            known = {} if key in arm.study.keys else _IN_PRINT.get(key, {})
            words = known.get(str(arm.config[key]))
            details[arm].append(words or _setting(arm.config, key, arm.study))


def _applies(arm: Arm, key: str) -> bool:
    switch = arm.study.only_with.get(key)
    return key in arm.config and (switch is None or bool(arm.config.get(switch)))


def _telling_keys(configs: Sequence[Mapping[str, Any]], study: StudyFolder) -> list[str]:
    """The keys that differ, less those that follow from a group's differing `name`."""
    keys = differing_keys(configs)

    def follows(key: str) -> bool:
        name = f"{key.rpartition('.')[0]}.name"
        always_shown = key in {*_KEYS, *study.keys} and not key.startswith("model.")
        if name == key or name not in keys or always_shown:
            return False
        pairs = {(str(config.get(name)), str(config.get(key))) for config in configs}
        return max(Counter(group for group, _ in pairs).values()) == 1

    return [key for key in keys if not follows(key)]


def _setting(config: Mapping[str, Any], key: str, study: StudyFolder) -> str:
    value = config.get(key)
    if key == "model.name":
        return model_label(config)
    name = {**_KEYS, **study.keys}.get(key, key.removesuffix(".name").removesuffix("._target_"))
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
