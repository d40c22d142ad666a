"""From a folder of result files to arms."""

from dataclasses import replace
from functools import partial

import numpy as np

from landscape.analysis.arms import Arm, differing_copies, group_arms, is_managed
from landscape.analysis.comparisons import ANY
from landscape.analysis.study_folder import StudyFolder, built_in_study
from landscape.errors import InputError
from landscape.forking import side_by_side
from landscape.results import Run
from landscape.results.collecting import TUNING_MARK, Folders, as_paths, collect_runs
from landscape.results.find import REFERENCE_MARK

_FEWEST_FILES = 40  # that are worth a process


def load_arms(folders: Folders, study: StudyFolder | None = None) -> tuple[list[Arm], list[str]]:
    """The arms in one folder or several, and a message for each file that is not used as it is."""
    study = study or built_in_study()
    roots = as_paths(folders)
    runs, problems = collect_runs(
        roots, mapper=partial(side_by_side, fewest_per_worker=_FEWEST_FILES)
    )
    if not runs:
        marks = (REFERENCE_MARK, TUNING_MARK)
        marked = sorted(file for root in roots for mark in marks for file in root.glob(f"*/{mark}"))
        advice = f"name {marked[0].parent}, or make some" if marked else "make some"
        where = ", ".join(map(str, roots))
        reason = f"there are no readable runs in {where}; {advice} with: {ANY.command(None, study)}"
        raise InputError("\n".join([reason, *problems]))
    arms = group_arms((with_divergence(with_standard_names(run, study)) for run in runs), study)
    return arms, problems + differing_copies(runs)


def with_standard_names(run: Run, study: StudyFolder | None = None) -> Run:
    """The run with the study's metrics under their usual names, whatever a user called them."""
    tables = dict(run.tables)
    for usual, (metric, field) in (study or built_in_study()).groups.items():
        if usual in tables and field not in tables[usual]:
            tables[f"{usual} (own)"] = tables.pop(usual)
        named = [group for group, table in tables.items() if table.attrs.get("metric") == metric]
        if usual not in tables and named and field in tables[named[0]] and not is_managed(run):
            tables[usual] = tables.pop(named[0])
    return replace(run, tables=tables)


def with_divergence(run: Run) -> Run:
    """The run, cut where its loss stops being finite: a user's own loop carries on from there."""
    if run.status != "finished" or is_managed(run):
        return run
    for group, field in (("train", "loss"), ("loss_landscape", "base_loss")):
        if group in run and run[group].axes.get(field) == ():
            finite = np.isfinite(run[group][field]) | run[group].withheld(field)
            if finite[-1]:
                return run
            end = run[group].step[finite.nonzero()[0].max(initial=-1) + 1]
            cut = {name: table.select(table.step <= end) for name, table in run.items()}
            tables = {name: table for name, table in cut.items() if len(table.step)}
            return replace(run, status="diverged", tables=tables)
    return run
