"""What the choice of a rate reads from each tuning run, and the file that keeps it.

The tuning's result files are too large to commit, so a score must outlive its run.
"""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from design import NETWORKS
from scores import speed

from landscape.analysis.configs import flatten
from landscape.analysis.statistics import chance, failure_to_learn
from landscape.errors import InputError
from landscape.results import Run

SCORES_FILE = Path(__file__).parent / "tuning_scores.csv"
LEARNED = "learned"


@dataclass(frozen=True, order=True)
class Trial:
    arm: str
    lr: float
    seed: int
    speed: float
    chance: float
    outcome: str
    run: str
    """Its hash, which covers the config and the data."""


def arm_of(config: Mapping[str, Any]) -> str:
    """The name of its file in `conf/arm/`."""
    values = flatten(config)
    for net in NETWORKS:
        for arm in net.arms:
            if all(values.get(key) == value for key, value in net.where(arm).items()):
                return net.config_name(arm)
    raise InputError("a tuning run is of no arm that design.py lists")


def trial_of(run: Run) -> Trial:
    return Trial(
        arm_of(run.config),
        float(run.config["optimizer"]["lr"]),
        run.config["seed"],
        float(speed(run)),
        chance(run),
        failure_to_learn(run) or LEARNED,
        run.provenance["hash"],
    )


def read_scores() -> dict[str, Trial]:
    """By the run's hash."""
    if not SCORES_FILE.exists():
        return {}
    with SCORES_FILE.open(encoding="utf-8-sig", newline="") as file:
        try:
            return {row["run"]: _parsed(row) for row in csv.DictReader(file)}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{SCORES_FILE} is damaged ({error!r}); restore it, or delete it"
            ) from error


def _parsed(row: Mapping[str, str]) -> Trial:
    if row["run"] is None:
        raise ValueError("a row is cut short")
    scores = float(row["speed"]), float(row["chance"])
    return Trial(
        row["arm"], float(row["lr"]), int(row["seed"]), *scores, row["outcome"], row["run"]
    )


def write_scores(trials: Iterable[Trial]) -> None:
    partial = SCORES_FILE.with_suffix(".partial")
    with partial.open("w", encoding="utf-8", newline="") as file:
        rows = csv.DictWriter(file, [field.name for field in fields(Trial)], lineterminator="\n")
        rows.writeheader()
        rows.writerows(map(asdict, sorted(trials)))
    partial.replace(SCORES_FILE)
