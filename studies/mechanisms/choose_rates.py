"""Write each arm's best learning rate into conf/rates/chosen.yaml, from the tuning runs.

Give it the overrides that you gave `landscape run experiment=tuning`. It trains nothing.
"""

import argparse
import csv
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml
from design import NETWORKS, RATES_FILE, SEEDS
from scores import speed
from tuning import best_rate

from landscape import experiment, open_run
from landscape.analysis import find_study, group_arms
from landscape.analysis.statistics import chance, failure_to_learn
from landscape.errors import InputError
from landscape.results import Run

STUDY = Path(__file__).parent
SCORES_FILE = STUDY / "tuning_scores.csv"
_OFF_THE_PLATEAU = 0.1  # of accuracy, above chance

Tuning = Mapping[str, Sequence[Run]]
"""The tuning runs, by the name of their arm's config."""
Struck = Sequence[tuple[str, float]]
"""Each is an arm, and a rate that it may not have."""


def finished_runs(overrides: Sequence[str]) -> list[Run]:
    """Found as `landscape run` would, so that runs of an earlier set-up cannot slip in."""
    states = experiment.plan("experiment=tuning", *overrides, study=STUDY).states()
    if missing := sum(state.status not in ("finished", "diverged") for state in states):
        raise InputError(
            f"{missing} of the {len(states)} tuning runs are not finished; "
            "run experiment=tuning with the same overrides"
        )
    return [open_run(state.path) for state in states]


def by_arm(runs: Sequence[Run]) -> Tuning:
    found: dict[str, list[Run]] = {}
    names = {net.config_name(arm): net.where(arm) for net in NETWORKS for arm in net.arms}
    for arm in group_arms(runs, find_study(STUDY)):
        fits = (n for n, at in names.items() if all(arm.config.get(k) == at[k] for k in at))
        if (name := next(fits, None)) is None:
            raise InputError(f"{arm.example.path} is of no arm that design.py lists")
        found.setdefault(name, []).extend(arm.runs)
    return found


def choose(tuning: Tuning, struck: Struck = ()) -> dict[str, dict[str, float]]:
    """For each arm, its `own` best rate and that of its network's `plain` arm."""
    _check_fairness(tuning)
    for name, rate in struck:
        if rate not in (_place(run)[0] for run in tuning.get(name, ())):
            raise InputError(f"--strike: there is no tuning run of {name} at {rate:g}")
    best, problems = {}, []
    for name, runs in tuning.items():
        try:
            best[name] = best_rate(runs, [rate for arm, rate in struck if arm == name])
        except InputError as error:
            problems.append(f"{name}: {error}")
    if problems:
        advice = "widen the grid in conf/experiment/tuning.yaml, and run that experiment again"
        raise InputError("\n  ".join([f"no rates were written; {advice}", *problems]))
    return {name: {"own": rate, "plain": best[_plain_of(name)]} for name, rate in best.items()}


def _check_fairness(tuning: Tuning) -> None:
    grids = {name: sorted(map(_place, runs)) for name, runs in tuning.items()}
    for name, grid in grids.items():
        if grids.get(_plain_of(name)) != grid:
            raise InputError(f"{name} and {_plain_of(name)} need the same rates and seeds")
        if len(set(grid)) < len(grid):
            raise InputError(f"{name} was tuned in several set-ups; give the overrides of one")
        if shared := [seed for _, seed in grid if seed in range(SEEDS)]:
            raise InputError(f"the verdicts use seed {shared[0]}, so the tuning must not")


def _plain_of(name: str) -> str:
    return f"{name.partition('_')[0]}_plain"


def _place(run: Run) -> tuple[float, int]:
    return run.config["optimizer"]["lr"], run.config["seed"]


def write_scores(tuning: Tuning) -> None:
    """All that the rule reads, since the tuning's result files are too large to keep."""
    with SCORES_FILE.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["arm", "lr", "seed", "speed", "outcome", "run"])
        for name, runs in tuning.items():
            for run in sorted(runs, key=_place):
                outcome = failure_to_learn(run) or "learned"
                rows.writerow(
                    [name, *_place(run), float(speed(run)), outcome, run.provenance["hash"]]
                )


def write_rates(rates: Mapping[str, Mapping[str, float]], struck: Struck) -> None:
    header = f"# @package sizes\n# Written by choose_rates.py, with {SCORES_FILE.name}.\n"
    header += "".join(f"# Struck: {name} at {rate:g}.\n" for name, rate in struck)
    text = yaml.safe_dump({"rates": rates}, default_flow_style=None, sort_keys=False)
    RATES_FILE.write_text(header + text, encoding="utf-8")


def arm_and_rate(text: str) -> tuple[str, float]:
    name, _, rate = text.partition("=")
    return name, float(rate)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument(
        "--strike",
        action="append",
        default=[],
        type=arm_and_rate,
        metavar="ARM=RATE",
        help="rule out a rate at which a plain net or BN failed in the main experiment",
    )
    given = parser.parse_intermixed_args(arguments)
    try:
        tuning = by_arm(finished_runs(given.overrides))
        rates = choose(tuning, given.strike)
    except InputError as error:
        print(f"choose_rates.py: {error}", file=sys.stderr)
        return 1
    write_scores(tuning)
    write_rates(rates, given.strike)
    for name, rate in rates.items():
        runs = [run for run in tuning[name] if _place(run)[0] == rate["own"]]
        slow = any(speed(run) < chance(run) + _OFF_THE_PLATEAU for run in runs)
        warning = "  (barely off the first plateau; consider more steps for all arms)" * slow
        speeds = ", ".join(f"{speed(run):.3f}" for run in runs)
        print(f"{name:26} lr {rate['own']:<6g} speed {speeds}{warning}")
    print(f"Wrote {RATES_FILE} and {SCORES_FILE}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
