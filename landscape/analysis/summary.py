"""One row per arm, with a mean and an interval over seeds in each column."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from landscape.analysis import statistics
from landscape.analysis.arms import Arm, is_managed, seed_of
from landscape.analysis.claim import Noted, Statistic
from landscape.analysis.comparisons import ANY, Comparison
from landscape.analysis.discovery import declared_by
from landscape.analysis.intervals import Interval, t_interval
from landscape.analysis.labels import describe, in_order, labels_of
from landscape.analysis.pooling import are_comparable
from landscape.analysis.reading import Reading
from landscape.analysis.study_folder import StudyFolder
from landscape.errors import InputError
from landscape.results import Run, Table
from landscape.results.run import TRAINING_GROUPS

METHOD = "Mean ± 95% interval over seeds. Train: last 100 steps. Metrics: median over steps."
_TRAINING: dict[str, Statistic] = {
    "train loss": statistics.final_loss,
    "train acc.": statistics.final_accuracy,
    "validation acc.": statistics.final_validation_accuracy,
    "test acc.": statistics.final_test_accuracy,
}


@dataclass(frozen=True)
class ArmSummary:
    label: str
    arm: Arm
    cells: Mapping[str, Interval]
    """By column. One that some seed did not measure is absent."""

    @property
    def diverged(self) -> int:
        return sum(run.status == "diverged" for run in self.arm.runs)


@dataclass(frozen=True)
class Summary:
    """The arms of one experiment, scale and data set."""

    setting: str
    comparison: Comparison
    columns: Sequence[str]
    rows: Sequence[ArmSummary]
    notes: Sequence[str]


def summarise(arms: Sequence[Arm], *, every_field: bool = False) -> list[Summary]:
    """The columns: loss and accuracy, the study's `COLUMNS`, and the metrics that were measured.

    Of a metric that comes with the library, only the first number is shown unless `every_field`.
    """
    comparisons = ANY.comparisons(arm for arm in arms if arm.runs)
    declared = _declared_columns(arms[0].study) if comparisons else {}
    summaries = []
    for comparison in comparisons:
        columns = _TRAINING | _metric_columns(comparison.arms, every_field) | declared
        rows, notes = [], _notes(comparison.arms)
        for arm, label in labels_of(in_order(comparison.arms)).items():
            cells = {name: _cell(arm, name, of) for name, of in columns.items()}
            rows.append(
                ArmSummary(label, arm, {name: cell for name, cell in cells.items() if cell})
            )
            notes += _left_out(arm, label)
        headings = dict.fromkeys([*_TRAINING, *declared, *columns])
        filled = [name for name in headings if any(name in row.cells for row in rows)]
        setting = describe(comparison, comparisons)
        summaries.append(Summary(setting, comparison, filled, rows, notes))
    return summaries


def _declared_columns(study: StudyFolder) -> dict[str, Statistic]:
    columns: dict[str, Statistic] = {}
    for file, declared in declared_by(study, "COLUMNS").items():
        if not isinstance(declared, dict) or not all(map(callable, declared.values())):
            raise InputError(
                f"{file}: COLUMNS must be a dict from a heading to a function of a run"
            )
        columns |= {str(heading): statistic for heading, statistic in declared.items()}
    return columns


def _metric_columns(arms: Sequence[Arm], every_field: bool) -> dict[str, Statistic]:
    columns: dict[str, Statistic] = {}
    for arm in arms:
        for group, table in _metrics_of(arm).items():
            fields = table.measured
            if not _is_users(arm, group):
                numbers = [field for field in fields if not table.axes[field]]
                fields = numbers if every_field else numbers[: group not in arm.study.groups]
            for field in fields:
                name = group if field == "value" else f"{group}: {field}"
                name += f" (mean over {', '.join(axes)})" if (axes := table.axes[field]) else ""
                columns[name] = statistics.Series(group, field, "nanmean" if axes else None).median
    return columns


def _metrics_of(arm: Arm) -> dict[str, Table]:
    groups = dict.fromkeys(group for run in arm.runs for group in run)
    scores = TRAINING_GROUPS if is_managed(arm.example) else ("train", "test")
    return {group: arm.table(group) for group in groups if group not in scores}


def _is_users(arm: Arm, group: str) -> bool:
    if not is_managed(arm.example):
        return group not in arm.study.groups
    return not str(arm.config.get(f"metrics.{group}._target_", "landscape.")).startswith(
        "landscape."
    )


def _cell(arm: Arm, name: str, statistic: Statistic) -> Interval | None:
    """Without the seeds for which the statistic reads a value that failed a check."""
    readings = [Reading() for _ in arm.runs]
    try:
        found = [
            (_value(statistic, r.watched(run)), r)
            for run, r in zip(arm.runs, readings, strict=True)
        ]
        return t_interval([value for value, reading in found if not reading.withheld] or [math.nan])
    except KeyError:  # not measured
        return None
    except Exception as error:
        raise InputError(f"the column {name!r} failed: {type(error).__name__}: {error}") from error


def _value(statistic: Statistic, run: Run) -> float:
    """What a run measured before it diverged is not comparable with a whole run."""
    value = statistic(run)
    return math.nan if run.status == "diverged" and not _is_a_score(value) else float(value)


def _is_a_score(value: float) -> bool:
    return isinstance(value, Noted) and value.note != statistics.LEFT_OUT


def _left_out(arm: Arm, label: str) -> list[str]:
    notes = []
    for group in dict.fromkeys(group for run in arm.runs for group in run):
        failed = {seed_of(run): run[group].withheld() for run in arm.runs if group in run}
        if count := sum(int(rows.sum()) for rows in failed.values()):
            whole = [str(seed) for seed, rows in failed.items() if rows.all() and seed is not None]
            seeds = f", which is all of seed{'s' * (len(whole) > 1)} {', '.join(whole)}" * bool(
                whole
            )
            notes.append(
                f"Left out of {label}: {count} of {sum(map(len, failed.values()))} rows of {group} "
                f"failed a check{seeds}."
            )
    return notes


def _notes(arms: Sequence[Arm]) -> list[str]:
    groups = dict.fromkeys(group for arm in arms for group in _metrics_of(arm))
    return [
        f"The runs measured {group} with different settings, so its numbers are not comparable."
        for group in groups
        if not are_comparable((run for arm in arms for run in arm.runs), group)
    ]
