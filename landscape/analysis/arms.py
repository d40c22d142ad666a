"""An arm is the runs that differ in their seed alone."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landscape.analysis.configs import KEYS_OUTSIDE_THE_ARM, flatten, signature, without
from landscape.analysis.earlier_releases import as_of_today
from landscape.analysis.names import with_true_names
from landscape.analysis.pooling import (
    are_comparable,
    by_direction,
    by_network,
    is_unverified,
    settings_of,
)
from landscape.analysis.study_folder import StudyFolder, built_in_study
from landscape.results import Run, Table
from landscape.results.secrets import HIDDEN, is_secret

_UNVERIFIED = (
    "these seeds were trained with different code, by a release that did not record whether it was "
    "the same network"
)


@dataclass(frozen=True, eq=False)
class Arm:
    """The runs that differ in their seed alone."""

    runs: tuple[Run, ...]
    """The finished and the diverged runs, one per seed. Only these are pooled or counted."""
    unfinished: tuple[Run, ...]
    """Those that are running, were interrupted or failed."""
    places: frozenset[tuple[str | None, str | None]]
    """Every (experiment, scale) under which the arm was found."""
    study: StudyFolder = field(default_factory=built_in_study, repr=False)
    """The study that gives it its label and colour."""
    variant: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What tells it from an arm with the same config: its `code`, or its probes' `direction`."""

    @property
    def example(self) -> Run:
        """Any one of its runs, a finished one if there is one."""
        return (self.runs or self.unfinished)[0]

    @cached_property
    def config(self) -> dict[str, Any]:
        """What the runs share, with dotted keys: `arm.config["optimizer.lr"]`."""
        if is_managed(self.example):
            config = flatten(with_true_names(self.example.config))
            return {**without(config, KEYS_OUTSIDE_THE_ARM), **self.variant}
        return {**without(flatten(self.example.config), ("seed",)), **self.variant}

    @property
    def data(self) -> dict[str, Any]:
        """The data's `name`, `fingerprint` and `chance`, where they are known."""
        return self.example.provenance.get("data") or {}

    @property
    def tuned(self) -> list[str]:
        """The config keys whose values came from `landscape run --tuned`."""
        runs = (*self.runs, *self.unfinished)
        return list(dict.fromkeys(key for run in runs for key in run.provenance.get("tuned", ())))

    def has(self, group: str) -> bool:
        """Whether any of its runs has this group."""
        return any(group in run for run in (*self.runs, *self.unfinished))

    def table(self, group: str) -> Table:
        """One run's table, for the labels and settings that all share."""
        having = (run for run in (*self.runs, *self.unfinished) if group in run)
        return next(having, self.example)[group]


def group_arms(runs: Iterable[Run], study: StudyFolder | None = None) -> list[Arm]:
    """Pool what may be pooled. A run that is found twice counts once, with the metrics of both."""
    groups: dict[Hashable, list[Run]] = defaultdict(list)
    for run in map(as_of_today, runs):
        groups[_arm_key(run)].append(run)
    return [
        _arm(members, study or built_in_study(), variant)
        for same_config in groups.values()
        for variant, part in _variants(same_config)
        for members in _without_repeated_seeds(part)
    ]


def _variants(runs: list[Run]) -> Iterator[tuple[dict[str, str], list[Run]]]:
    for code, same_network in (networks := by_network(runs)).items():
        if is_unverified(same_network):
            same_network = [replace(r, warnings=(*r.warnings, _UNVERIFIED)) for r in same_network]
        for direction, part in (directions := by_direction(same_network)).items():
            variant = {"code": code} if len(networks) > 1 else {}
            yield variant | ({"direction": direction} if len(directions) > 1 else {}), part


def _without_repeated_seeds(runs: list[Run]) -> list[list[Run]]:
    """In a user's own loop, the same seed again differs in what its config does not say."""
    first: dict[Hashable, Run] = {}
    repeats = [[r] for r in runs if first.setdefault(seed_of(r), r) is not r and not is_managed(r)]
    return [list(first.values()), *repeats] if repeats else [runs]


def differing_copies(runs: Iterable[Run]) -> list[str]:
    """A message for each finished copy of a run that has other metrics than the one that counts."""
    copies = defaultdict(list)
    for run in sorted(runs, key=_progress):
        if is_managed(run) and run.complete:
            copies[_arm_key(run), seed_of(run)].append(run)
    messages = []
    for *others, kept in copies.values():
        for other in others:
            if groups := sorted(g for g in {*kept, *other} if not _alike(kept, other, g)):
                messages.append(
                    f"{other.path} is a copy of {kept.path} that differs in the metrics "
                    f"{', '.join(groups)}; {_outcome(kept, other)}"
                )
    return messages


def is_managed(run: Run) -> bool:
    """Whether `landscape run` made it, as against a user's own loop."""
    return "arm" in run.provenance


def seed_of(run: Run) -> Hashable:
    """The seed in the run's config, or None."""
    seed = run.config.get("seed")
    return seed if isinstance(seed, Hashable) else signature(seed)


def _arm_key(run: Run) -> Hashable:
    config = flatten(run.config)
    public = {key: value for key, value in config.items() if not _is_for_a_secret(key, value)}
    if is_managed(run):
        if HIDDEN not in str(config):
            return run.provenance["arm"]
        # An earlier release's hash covers the secrets.
        data, revisions = (run.provenance.get(key) for key in ("data", "revisions"))
        return signature([without(public, KEYS_OUTSIDE_THE_ARM), data, revisions])
    if seed_of(run) is None:
        return run.path
    measured = {
        group: [
            settings_of(table),
            table.attrs.get("statistics"),
            {name: table[name].shape[1:] for name in table.measured},
        ]
        for group, table in run.items()
        if "metric" in table.attrs
    }
    unstored = run.provenance.get("config_digests")  # folders and private attributes
    return signature([without(public, ["seed"]), unstored, measured])


def _is_for_a_secret(key: str, value: Any) -> bool:
    """One seed may have had a token where another had none."""
    return value == HIDDEN or (value is None and is_secret(key, "Some-Text"))


def _arm(members: list[Run], study: StudyFolder, variant: Mapping[str, str]) -> Arm:
    by_seed: dict[Hashable, Run] = {}
    for run in sorted(members, key=_progress)[::-1]:
        kept = by_seed.setdefault(seed_of(run), run)
        if run.keys() - kept.keys() and _same_training(kept, run):
            by_seed[seed_of(run)] = replace(
                kept,
                tables=run.tables | kept.tables,
                warnings=tuple(dict.fromkeys(kept.warnings + run.warnings)),
            )
    runs = [by_seed[seed] for seed in sorted(by_seed, key=lambda s: (len(str(s)), str(s)))]
    places = {
        (run.config.get("experiment"), run.config.get("scale")) if is_managed(run) else (None, None)
        for run in members
    }
    return Arm(
        tuple(run for run in runs if run.complete),
        tuple(run for run in runs if not run.complete),
        frozenset(places),
        study,
        variant,
    )


def _progress(run: Run) -> tuple[bool, int, int]:
    """Of two copies of one run, the later in this order counts."""
    return run.complete, len(run), sum(len(table.step) for table in run.values())


def _same_training(one: Run, other: Run) -> bool:
    """Other hardware takes another path, and the metrics of two paths do not mix."""
    if not all(run.complete and "train" in run for run in (one, other)):
        return False
    return np.array_equal(one["train"]["loss"], other["train"]["loss"], equal_nan=True)


def _outcome(kept: Run, other: Run) -> str:
    if _same_training(kept, other):
        return "only the metrics that it adds are used"
    return "it trained to other losses, so none of it is used"


def _alike(one: Run, other: Run, group: str) -> bool:
    return group in one and group in other and are_comparable([one, other], group)
