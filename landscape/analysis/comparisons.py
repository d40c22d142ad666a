"""A comparison is the arms that may be compared: one experiment, scale, data set and set-up."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from landscape.analysis.arms import Arm
from landscape.analysis.configs import differing_keys, signature, without
from landscape.analysis.study_folder import StudyFolder, built_in_study

# Measuring leaves training untouched, so arms that differ in these are still comparable.
MEASURING = ("metrics", "test", "measure.direction")
_SHORT_KEYS = {"norm": "norm.name", "noise": "noise.name", "lr": "optimizer.lr"}


class MissingRuns(LookupError):
    """The runs at hand cannot feed this figure."""


@dataclass(frozen=True, eq=False)
class Setup:
    """Which runs a claim or a figure is about, and the config keys in which they may differ.

    Runs that differ in any other key, or in experiment, scale or data, form separate comparisons.
    Tuned arms may always differ in the keys that were tuned.
    """

    name: str
    varies: tuple[str, ...] | None
    """`None` lets the arms differ in any key."""
    experiments: tuple[str | None, ...] = ()
    """The first makes the runs. `None` is a run outside any experiment, and () admits all."""
    where: Mapping[str, Any] = field(default_factory=dict)
    pooled: bool = True
    """Turn it off where seeds fall into groups: figures then draw each seed, and no mean."""
    implied: Mapping[str | None, Mapping[str, tuple[Any, ...]]] = field(default_factory=dict)
    """By scale, values that a command must not repeat, as that would force them on every arm."""

    def arm(self, where: Mapping[str, Any] = {}, /, **short: Any) -> "Pick":
        """`arm(norm="batch", lr=0.1)`, or with any keys, `arm({"train.batch_size": 2})`."""
        return Pick(self, {}).but(where, **short)

    def comparisons(self, arms: Iterable[Arm]) -> list["Comparison"]:
        """The largest scale first, and within a scale the one with the most runs."""
        groups: dict[tuple[Any, ...], list[Arm]] = defaultdict(list)
        for arm in (arm for arm in arms if _matches(arm, self.where)):
            fixed = self.fixed(without(arm.config, arm.variant))
            # A tuned arm also meets the untuned ones that happen to have its values.
            shared = dict.fromkeys(map(signature, (without(fixed, arm.tuned), fixed)))
            for experiment, scale in sorted(arm.places, key=str):
                if not self.experiments or experiment in self.experiments:
                    for settings in shared:
                        groups[experiment, scale, arm.data.get("fingerprint"), settings].append(arm)
        found = [
            Comparison(self, key[0], key[1], tuple(members)) for key, members in groups.items()
        ]
        found.sort(key=lambda comparison: comparison.weight, reverse=True)
        # The same runs under a second name are no second comparison.
        return [
            comparison
            for index, comparison in enumerate(found)
            if not any(set(comparison.arms) <= set(other.arms) for other in found[:index])
        ]

    def fixed(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """The part of a flat config that all arms of a comparison share."""
        return {} if self.varies is None else without(config, (*self.varies, *MEASURING))

    def command(self, scale: str | None = None, study: StudyFolder | None = None) -> str:
        """The command that makes the runs."""
        study = study or built_in_study()
        experiment = self.experiments[0] if self.experiments else study.first_experiment
        given = {"experiment": experiment, "scale": scale}
        overrides = (f"{key}={value}" for key, value in given.items() if value)
        return shlex.join(["landscape", "run", *study.options, *overrides])


ANY = Setup("any runs", varies=None)


@dataclass(frozen=True, eq=False)
class Pick:
    """One arm of a set-up, by the values in its config. A tuple admits any of its values."""

    setup: Setup
    where: Mapping[str, Any]

    def but(self, where: Mapping[str, Any] = {}, /, **short: Any) -> "Pick":
        """This arm with some values changed, given as to `Setup.arm`."""
        changes = {_SHORT_KEYS.get(key, key): value for key, value in short.items()}
        return Pick(self.setup, {**self.where, **where, **changes})

    def __str__(self) -> str:
        given = {key: value for key, value in self.where.items() if value is not None}
        return " ".join(f"{key.removesuffix('.name')}={v}" for key, v in given.items())


@dataclass(frozen=True, eq=False)
class Comparison:
    """The arms of one set-up that share an experiment, a scale and their data."""

    setup: Setup
    experiment: str | None
    scale: str | None
    arms: tuple[Arm, ...]

    @property
    def weight(self) -> tuple[int, int]:
        """Its rank among comparisons: by scale, and then by the number of runs."""
        scales = self.arms[0].study.scales
        rank = scales.index(self.scale) if self.scale in scales else -1
        return rank, sum(len(arm.runs) for arm in self.arms)

    @property
    def data(self) -> str | None:
        """The data's name."""
        return self.arms[0].data.get("name")

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The config that all arms have in common."""
        configs = [arm.config for arm in self.arms]
        return without(configs[0], differing_keys(configs))

    def command(self) -> str:
        """The command that makes the experiment's runs at this comparison's size, on its data."""
        own = (self.experiment,) if self.experiment else self.setup.experiments
        setup = replace(self.setup, experiments=own)
        shared = {key.removesuffix(".name"): value for key, value in self.shared.items()}
        implied = self.setup.implied.get(self.scale, {})
        study = self.arms[0].study
        typed = [
            key
            for key in study.command_keys
            if shared.get(key) not in (None, *implied.get(key, ()))
        ]
        sizes = [f"{key}={shared[key]}" for key in typed]
        folder = self.arms[0].example.provenance.get("config_dir")
        sizes += [f"--config-dir={folder}"] if folder else []
        return f"{setup.command(self.scale, study)} {shlex.join(sizes)}".strip()

    def matching(self, pick: Pick) -> list[Arm]:
        """The arms that fit the pick, which may be none."""
        return [arm for arm in self.arms if _matches(arm, pick.where)]

    def select(self, *picks: Pick, having: str | None = None, at_least: int = 1) -> list[Arm]:
        """The arms picked, in that order, that have the group `having`; all, if none is picked.

        With fewer than `at_least`, it raises `MissingRuns`.
        """
        picked = [arm for pick in picks for arm in self.matching(pick)] if picks else self.arms
        arms = [arm for arm in dict.fromkeys(picked) if having is None or arm.has(having)]
        if len(arms) < at_least:
            wanted = " or ".join(f"[{pick}]" for pick in picks) or "any arm"
            raise MissingRuns(f"needs {having or 'runs'} of {wanted}")
        return arms


def _matches(arm: Arm, where: Mapping[str, Any]) -> bool:
    return all(
        arm.config.get(key) in (value if isinstance(value, tuple) else (value,))
        for key, value in where.items()
    )
