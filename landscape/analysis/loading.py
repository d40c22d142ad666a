"""From a folder of result files to arms."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from landscape.analysis.arms import Arm, differing_copies, group_arms, is_managed
from landscape.errors import InputError
from landscape.results import Run, open_runs
from landscape.results.find import REFERENCE_MARK

# The paper's metrics: the group that figures look for, its class, and a field that it must have.
STANDARD_GROUPS = {
    "loss_landscape": ("LossLandscape", "base_loss"),
    "gradient_predictiveness": ("GradientPredictiveness", "difference"),
    "beta_smoothness": ("BetaSmoothness", "ratio"),
    "covariate_shift": ("CovariateShift", "cosine"),
    "activations": ("ActivationStats", "percentiles"),
}


def load_arms(root: Path) -> tuple[list[Arm], list[str]]:
    """The arms at or below `root`, and a message for each file that is not used as it is."""
    runs, problems = open_runs(root)
    if not runs:
        marked = sorted(root.glob(f"*/{REFERENCE_MARK}"))
        advice = f"name {marked[0].parent}, or make some" if marked else "make some"
        reason = (
            f"there are no readable runs in {root}; {advice} with: landscape run experiment=demo"
        )
        raise InputError("\n".join([reason, *problems]))
    arms = group_arms(with_divergence(with_standard_names(run)) for run in runs)
    return arms, problems + differing_copies(runs)


def with_standard_names(run: Run) -> Run:
    """The run with the paper's metrics under their usual names, whatever a user called them."""
    tables = dict(run.tables)
    for usual, (metric, field) in STANDARD_GROUPS.items():
        if usual in tables and field not in tables[usual]:
            tables[f"{usual} (own)"] = tables.pop(usual)
        named = [group for group, table in tables.items() if table.attrs.get("metric") == metric]
        if usual not in tables and named and field in tables[named[0]] and not is_managed(run):
            tables[usual] = tables.pop(named[0])
    return replace(run, tables=tables)


def with_divergence(run: Run) -> Run:
    """A user's loop carries on to its end after its loss stops being finite."""
    if run.status != "finished" or is_managed(run):
        return run
    for group, field in (("train", "loss"), ("loss_landscape", "base_loss")):
        if group in run and run[group].axes.get(field) == ():
            finite = np.isfinite(run[group][field])
            if finite[-1]:
                return run
            end = run[group].step[finite.nonzero()[0].max(initial=-1) + 1]
            cut = {name: table.select(table.step <= end) for name, table in run.items()}
            tables = {name: table for name, table in cut.items() if len(table.step)}
            return replace(run, status="diverged", tables=tables)
    return run
