"""Write each arm's best learning rate into conf/rates/chosen.yaml, from the tuning runs.

Give it the overrides that you gave `landscape run experiment=tuning`. It trains nothing. It adds
each finished run to tuning_scores.csv, and needs no file of a run that is listed there.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from design import RATES_FILE, SEEDS
from trials import SCORES_FILE, Trial, arm_of, read_scores, trial_of, write_scores
from tuning import best_rate

from landscape import experiment, open_run
from landscape.errors import InputError

STUDY = Path(__file__).parent
_OFF_THE_PLATEAU = 0.1  # of accuracy, above chance

Tuning = Mapping[str, Sequence[Trial]]
"""The tuning runs, by the name of their arm's config."""
Struck = Sequence[tuple[str, float]]
"""Each is an arm, and a rate that it may not have."""


def record_trials(overrides: Sequence[str]) -> list[Trial]:
    """Found as `landscape run` would, so that runs of an earlier set-up cannot slip in."""
    sweep = experiment.plan("experiment=tuning", *overrides, study=STUDY)
    ended = [state.path for state in sweep.states() if state.status in ("finished", "diverged")]
    known = read_scores() | {trial.run: trial for trial in map(trial_of, map(open_run, ended))}
    if ended:
        write_scores(known.values())
    if missing := [run.config for run in sweep.runs if run.provenance["hash"] not in known]:
        problem = (
            f"{len(missing)} of the {len(sweep.runs)} tuning runs are not finished; run "
            "experiment=tuning with the same overrides. To skip most of what is scored, add in turn"
        )
        raise InputError("\n  ".join([problem, *_overrides_for(missing)]))
    return [known[run.provenance["hash"]] for run in sweep.runs]


def _overrides_for(configs: Iterable[Mapping[str, Any]]) -> list[str]:
    arms_by_seed: dict[int, dict[str, None]] = defaultdict(dict)
    for config in configs:
        arms_by_seed[config["seed"]][arm_of(config)] = None
    return [f"seed={seed} arm={','.join(arms)}" for seed, arms in arms_by_seed.items()]


def by_arm(trials: Iterable[Trial]) -> Tuning:
    found = defaultdict(list)
    for trial in trials:
        found[trial.arm].append(trial)
    return dict(found)


def choose(tuning: Tuning, struck: Struck = ()) -> dict[str, dict[str, float]]:
    """For each arm, its `own` best rate and that of its network's `plain` arm."""
    _check_fairness(tuning)
    for name, rate in struck:
        if rate not in (trial.lr for trial in tuning.get(name, ())):
            raise InputError(f"--strike: there is no tuning run of {name} at {rate:g}")
    best, problems = {}, []
    for name, trials in tuning.items():
        try:
            best[name] = best_rate(trials, [rate for arm, rate in struck if arm == name])
        except InputError as error:
            problems.append(f"{name}: {error}")
    if problems:
        advice = "widen the grid in conf/experiment/tuning.yaml, and run that experiment again"
        raise InputError("\n  ".join([f"no rates were written; {advice}", *problems]))
    return {name: {"own": rate, "plain": best[_plain_of(name)]} for name, rate in best.items()}


def _check_fairness(tuning: Tuning) -> None:
    grids = {name: sorted((t.lr, t.seed) for t in trials) for name, trials in tuning.items()}
    for name, grid in grids.items():
        if grids.get(_plain_of(name)) != grid:
            raise InputError(f"{name} and {_plain_of(name)} need the same rates and seeds")
        if len(set(grid)) < len(grid):
            raise InputError(f"{name} was tuned in several set-ups; give the overrides of one")
        if shared := [seed for _, seed in grid if seed in range(SEEDS)]:
            raise InputError(f"the verdicts use seed {shared[0]}, so the tuning must not")


def _plain_of(name: str) -> str:
    return f"{name.partition('_')[0]}_plain"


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
        tuning = by_arm(record_trials(given.overrides))
        rates = choose(tuning, given.strike)
    except InputError as error:
        print(f"choose_rates.py: {error}", file=sys.stderr)
        return 1
    write_rates(rates, given.strike)
    for name, rate in rates.items():
        trials = [trial for trial in tuning[name] if trial.lr == rate["own"]]
        slow = any(trial.speed < trial.chance + _OFF_THE_PLATEAU for trial in trials)
        warning = "  (barely off the first plateau; consider more steps for all arms)" * slow
        speeds = ", ".join(f"{trial.speed:.3f}" for trial in trials)
        print(f"{name:26} lr {rate['own']:<6g} speed {speeds}{warning}")
    print(f"Wrote {RATES_FILE}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
