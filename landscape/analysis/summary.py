"""One row per arm, with a mean and an interval over seeds in each column."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from landscape.analysis import statistics
from landscape.analysis.arms import Arm, is_managed, settings_of
from landscape.analysis.claim import Noted, Statistic
from landscape.analysis.comparisons import ANY, Comparison
from landscape.analysis.discovery import declared_by
from landscape.analysis.intervals import Interval, t_interval
from landscape.analysis.labels import describe, in_order, labels_of
from landscape.analysis.study_folder import StudyFolder
from landscape.errors import InputError
from landscape.results import Run, Table

METHOD = "Mean ± 95% interval over seeds. Train: last 100 steps. Metrics: median over steps."
_TRAINING: dict[str, Statistic] = {
    "train loss": statistics.final_loss,
    "train acc.": statistics.final_accuracy,
    "test acc.": statistics.final_test_accuracy,
}


@dataclass(frozen=True)
class Row:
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
    rows: Sequence[Row]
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
        rows = [
            Row(
                label, arm, {name: c for name, of in columns.items() if (c := _cell(arm, name, of))}
            )
            for arm, label in labels_of(in_order(comparison.arms)).items()
        ]
        headings = dict.fromkeys([*_TRAINING, *declared, *columns])
        filled = [name for name in headings if any(name in row.cells for row in rows)]
        setting = describe(comparison, comparisons)
        summaries.append(Summary(setting, comparison, filled, rows, _notes(comparison.arms)))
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
            fields = list(table.fields)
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
    return {group: arm.table(group) for group in groups if group not in ("train", "test")}


def _is_users(arm: Arm, group: str) -> bool:
    if not is_managed(arm.example):
        return group not in arm.study.groups
    return not str(arm.config.get(f"metrics.{group}._target_", "landscape.")).startswith(
        "landscape."
    )


def _cell(arm: Arm, name: str, statistic: Statistic) -> Interval | None:
    try:
        return t_interval([_value(statistic, run) for run in arm.runs])
    except KeyError:  # not measured
        return None
    except Exception as error:
        raise InputError(f"the column {name!r} failed: {type(error).__name__}: {error}") from error


def _value(statistic: Statistic, run: Run) -> float:
    """What a run measured before it diverged is not comparable with a whole run."""
    value = statistic(run)
    return math.nan if run.status == "diverged" and not isinstance(value, Noted) else float(value)


def _notes(arms: Sequence[Arm]) -> list[str]:
    groups = dict.fromkeys(group for arm in arms for group in _metrics_of(arm))
    return [
        f"The runs measured {group} with different settings, so its numbers are not comparable."
        for group in groups
        if len({settings_of(run[group]) for arm in arms for run in arm.runs if group in run}) > 1
    ]
