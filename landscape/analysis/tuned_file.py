"""`tuned.yaml`: each arm's chosen values, the scores behind them, and the config that they fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from landscape.analysis.configs import differing_keys, without
from landscape.analysis.tuning import Trial
from landscape.errors import InputError, read_errors
from landscape.results.files import replacing

FILE_NAME = "tuned.yaml"
_HEADER = """\
# Written by `landscape tune`, for `landscape run --tuned`. A run gets the values of the arm whose
# config it has, apart from the keys in may_differ. You may edit both.
"""


@dataclass(frozen=True)
class TunedArm:
    """One arm's tuning: its `values` are those of the best of its `trials`, by its `score`."""

    label: str
    values: Mapping[str, Any] | None
    """None if no trial has a score in every seed."""
    doubts: Sequence[str]
    score: str
    trials: Sequence[Trial]
    config: Mapping[str, Any]
    """Whatever else shapes its training, with dotted keys."""


@dataclass(frozen=True)
class Tuned:
    """The tuned `arms`, the newest last. Their values also fit runs that differ in `may_differ`."""

    arms: Sequence[TunedArm]
    may_differ: Sequence[str] = ("train.steps",)

    @property
    def keys(self) -> list[str]:
        """The keys that were tuned, as they were typed."""
        return list(self.arms[0].trials[0].values)

    def mismatches(self, arm: TunedArm, config: Mapping[str, Any]) -> list[str]:
        """The keys that keep the arm's values from being used for a run with this flat config."""
        return differing_keys([without(each, self.may_differ) for each in (arm.config, config)])

    def updated(self, newer: "Tuned") -> "Tuned":
        """With the arms of `newer` in place of its own, and beside those that were not retuned."""
        kept = [
            arm
            for arm in self.arms
            if set(self.keys) == set(newer.keys)
            and all(self.mismatches(arm, other.config) for other in newer.arms)
        ]
        return Tuned([*kept, *newer.arms], self.may_differ)


def write_tuned(path: Path, tuned: Tuned) -> None:
    """Write the file, with what the arms' configs share listed once."""
    own = differing_keys([arm.config for arm in tuned.arms])
    arms = [
        {
            "arm": arm.label,
            "values": arm.values and dict(arm.values),
            "doubts": list(arm.doubts),
            "config": {key: arm.config[key] for key in own if key in arm.config},
            "score": arm.score,
            "trials": [{"at": dict(t.values), "by_seed": dict(t.scores)} for t in arm.trials],
        }
        for arm in tuned.arms
    ]
    shared = {key: value for key, value in tuned.arms[0].config.items() if key not in own}
    content = {"may_differ": list(tuned.may_differ), "arms": arms, "shared_config": shared}
    text = yaml.safe_dump(content, default_flow_style=None, sort_keys=False, allow_unicode=True)
    with replacing(path) as file:
        file.write((_HEADER + text).encode())


def read_tuned(path: str | PathLike[str]) -> Tuned:
    """What `landscape tune` wrote into the file at `path`, or into that folder."""
    file = Path(path).expanduser()
    file = file / FILE_NAME if file.is_dir() else file
    with read_errors(file):
        text = file.read_text(encoding="utf-8-sig")
    try:
        content = yaml.safe_load(text)
        arms = [_arm(entry, content["shared_config"]) for entry in content["arms"]]
        tuned = Tuned(arms, content["may_differ"])
        if not (arms and isinstance(tuned.may_differ, list)):
            raise ValueError("it needs a list of arms, and a list may_differ")
        if any(set(arm.values or tuned.keys) != set(tuned.keys) for arm in arms):
            raise ValueError(f"each arm's values must be those of {', '.join(tuned.keys)}")
    except (yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{file} is not as `landscape tune` writes it ({' '.join(reason.split())}); mend it, "
            "or delete it and tune again"
        ) from None
    return tuned


def _arm(entry: Mapping[str, Any], shared: Mapping[str, Any]) -> TunedArm:
    trials = [Trial(dict(trial["at"]), dict(trial["by_seed"])) for trial in entry["trials"]]
    values = None if entry["values"] is None else dict(entry["values"])
    config = {**shared, **entry["config"]}
    return TunedArm(entry["arm"], values, entry["doubts"], entry["score"], trials, config)
