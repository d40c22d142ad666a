"""Which of the general figures and default plots to draw, and for which arms."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from landscape.analysis import Arm, Study
from landscape.analysis.labels import describe
from landscape.analysis.loading import STANDARD_GROUPS
from landscape.analysis.studies import ANY
from landscape.paper_figures.style import Script
from landscape.paper_figures.style.any_metric import default_script, plotted_fields
from landscape.paper_figures.style.looks import in_order
from landscape.report.drawing import Job

_MOST_ARMS = 10


def general_jobs(
    scripts: Sequence[Script], arms: Sequence[Arm], shown: Collection[Arm], with_defaults: bool
) -> list[Job]:
    """`shown` are the arms that their experiment's own figures show."""
    jobs = []
    studies = ANY.studies(arms)
    for study in studies:
        covered = all(arm in shown for arm in study.arms)
        groups = _other_groups(study, only_users=covered) if with_defaults else []
        chosen = [*([] if covered else scripts), *map(default_script, groups)]
        for page in _pages(study):
            jobs += [Job(script, page, describe(study, studies)) for script in chosen]
    for script in (script for script in scripts if script.setups is not ANY):
        jobs = [job for job in jobs if job.script is not script]
        jobs += [Job(script, s, describe(s)) for u in script.all_setups for s in u.studies(arms)]
    return jobs


def _other_groups(study: Study, only_users: bool) -> list[str]:
    """The groups that no general figure shows."""
    groups = {}
    for arm in study.arms:
        for run in (*arm.runs, *arm.unfinished):
            for group, table in run.items():
                target = str(arm.config.get(f"metrics.{group}._target_", "landscape."))
                wanted = not (only_users and target.startswith("landscape."))
                if wanted and group not in STANDARD_GROUPS and plotted_fields(group, table):
                    groups[group] = True
    return list(groups)


def _pages(study: Study) -> list[Study]:
    """So many lines in one panel could not be told apart."""
    arms = in_order(study.arms)
    pages = np.array_split(np.arange(len(arms)), -(-len(arms) // _MOST_ARMS))
    return [replace(study, arms=tuple(arms[index] for index in page)) for page in pages]
