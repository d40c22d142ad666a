"""Which of the general figures and default plots to draw, and for which arms."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from landscape.analysis import Arm, Comparison
from landscape.analysis.comparisons import ANY
from landscape.analysis.discovery import declared_by
from landscape.analysis.labels import describe, in_order
from landscape.analysis.study_folder import StudyFolder
from landscape.errors import InputError
from landscape.plotting import Script
from landscape.plotting.any_metric import default_script, plotted_fields
from landscape.plotting.metric_plot import MetricPlot, built_in_plots
from landscape.report.drawing import FigureJob

_MOST_ARMS = 10


def find_plots(study: StudyFolder) -> dict[str, MetricPlot]:
    """By metric: the library's default plots, and those that the study's files name `PLOT`."""
    plots = built_in_plots()
    for file, plot in declared_by(study, "PLOT").items():
        if not isinstance(plot, MetricPlot):
            raise InputError(f"{file}: PLOT must be a MetricPlot")
        plots[plot.metric] = plot
    return plots


def general_jobs(
    scripts: Sequence[Script],
    arms: Sequence[Arm],
    shown: Collection[Arm],
    defaults: Callable[[Comparison, bool], list[Script]],
    always: Sequence[Script] = (),
) -> list[FigureJob]:
    """The jobs of the general `scripts`, and of the metrics' `defaults`.

    The arms in `shown` are in figures that replace those, so they get only the scripts in `always`
    and the default plots of the user's own metrics.
    """
    jobs = []
    comparisons = ANY.comparisons(arms)
    for comparison in comparisons:
        covered = all(arm in shown for arm in comparison.arms)
        chosen = [*(always if covered else scripts), *defaults(comparison, covered)]
        for page in _pages(comparison):
            jobs += [
                FigureJob(script, page, describe(comparison, comparisons)) for script in chosen
            ]
    for script in (script for script in scripts if script.setups is not ANY):
        jobs = [job for job in jobs if job.script is not script]
        jobs += [
            FigureJob(script, s, describe(s))
            for u in script.all_setups
            for s in u.comparisons(arms)
        ]
    return jobs


def default_scripts(
    comparison: Comparison, plots: Mapping[str, MetricPlot], only_users: bool = False
) -> list[Script]:
    """A default plot for each group that no general figure shows; or only for users' metrics."""
    groups = {}
    for arm in comparison.arms:
        for run in (*arm.runs, *arm.unfinished):
            for group, table in run.items():
                target = str(arm.config.get(f"metrics.{group}._target_", "landscape."))
                wanted = not (only_users and target.startswith("landscape."))
                if wanted and group not in arm.study.groups and plotted_fields(group, table):
                    groups[group] = str(table.attrs.get("metric"))
    return [default_script(group, plots.get(metric)) for group, metric in groups.items()]


def _pages(comparison: Comparison) -> list[Comparison]:
    """So many lines in one panel could not be told apart."""
    arms = in_order(comparison.arms)
    pages = np.array_split(np.arange(len(arms)), -(-len(arms) // _MOST_ARMS))
    return [replace(comparison, arms=tuple(arms[index] for index in page)) for page in pages]
