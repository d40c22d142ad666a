"""A figure's arms, with their colours and runs, chosen as a claim's test chooses them."""

from collections.abc import Sequence

from landscape.analysis import Arm, Comparison, MissingRuns, Pick
from landscape.analysis.labels import arm_kind
from landscape.plotting import Sheet
from landscape.results import Run


def arm_of(comparison: Comparison, pick: Pick) -> Arm | None:
    """None if it has no finished run."""
    arms = [arm for arm in comparison.matching(pick) if arm.runs]
    if len(arms) > 1:
        raise MissingRuns(f"several arms fit {pick}; use a folder that holds one")
    return arms[0] if arms else None


def colour_of(sheet: Sheet, arm: Arm) -> str:
    """The same at both rates, where the sheet would shade one of them."""
    return arm.study.colours.get(arm_kind(arm), sheet.look(arm).colour)


def paired(arms: Sequence[Arm]) -> list[list[Run]]:
    """Each arm's runs of the seeds that all have finished."""
    by_seed = [{run.config["seed"]: run for run in arm.runs} for arm in arms]
    seeds = sorted(set.intersection(*map(set, by_seed)))
    return [[runs[seed] for seed in seeds] for runs in by_seed]
