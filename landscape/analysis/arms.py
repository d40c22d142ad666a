"""An arm is the runs that differ in their seed alone."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landscape.analysis.configs import KEYS_OUTSIDE_THE_ARM, flatten, signature, without
from landscape.analysis.names import with_true_names
from landscape.analysis.study_folder import StudyFolder, built_in_study
from landscape.results import Run, Table

# Numbers from tables that differ in one of these are not comparable.
_SETTINGS = ("metric", "multiples", "direction", "mode", "batch")


@dataclass(frozen=True, eq=False)
class Arm:
    runs: tuple[Run, ...]
    """The finished and the diverged runs, one per seed. Only these are pooled or counted."""
    unfinished: tuple[Run, ...]
    """Those that are running, were interrupted or failed."""
    places: frozenset[tuple[str | None, str | None]]
    """Every (experiment, scale) under which the arm was found."""
    study: StudyFolder = field(default_factory=built_in_study, repr=False)
    """The study that gives it its label and colour."""

    @property
    def example(self) -> Run:
        return (self.runs or self.unfinished)[0]

    @cached_property
    def config(self) -> dict[str, Any]:
        """What the runs share, with dotted keys: `arm.config["optimizer.lr"]`."""
        if is_managed(self.example):
            return without(flatten(with_true_names(self.example.config)), KEYS_OUTSIDE_THE_ARM)
        return without(flatten(self.example.config), ("seed",))

    @property
    def data(self) -> dict[str, Any]:
        """The data's `name`, `fingerprint` and `chance`, where they are known."""
        return self.example.provenance.get("data") or {}

    def has(self, group: str) -> bool:
        return any(group in run for run in (*self.runs, *self.unfinished))

    def table(self, group: str) -> Table:
        """One run's table, for the labels and settings that all share."""
        having = (run for run in (*self.runs, *self.unfinished) if group in run)
        return next(having, self.example)[group]


def group_arms(runs: Iterable[Run], study: StudyFolder | None = None) -> list[Arm]:
    """Pool what may be pooled. A run that is found twice counts once, with the metrics of both."""
    groups: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        key = _arm_key(run)
        if not is_managed(run) and seed_of(run) in map(seed_of, groups.get(key, ())):
            key = run.path  # the same seed again: the config does not say how they differ
        groups[key].append(run)
    return [_arm(members, study or built_in_study()) for members in groups.values()]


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
    seed = run.config.get("seed")
    return seed if isinstance(seed, Hashable) else signature(seed)


def settings_of(table: Table) -> str:
    """Equal for tables whose numbers mean the same."""
    labels = {axis: table.labels[axis].tolist() for axis in {"layer"} & table.labels.keys()}
    return signature([[table.attrs.get(key) for key in _SETTINGS], labels])


def _arm_key(run: Run) -> Hashable:
    if is_managed(run):
        return run.provenance["arm"]
    if seed_of(run) is None:
        return run.path
    measured = {
        group: [settings_of(table), {name: v.shape[1:] for name, v in table.fields.items()}]
        for group, table in run.items()
        if "metric" in table.attrs
    }
    unstored = run.provenance.get("config_digests")  # folders and private attributes
    return signature([without(flatten(run.config), ["seed"]), unstored, measured])


def _arm(members: list[Run], study: StudyFolder) -> Arm:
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
    return group in one and group in other and settings_of(one[group]) == settings_of(other[group])
