"""Copy the rates that `landscape tune` chose into conf/rates/chosen.yaml.

    python studies/mechanisms/adopt_rates.py runs/tuned.yaml

The main experiment also trains each arm at its plain net's rate, which `--tuned` does not do.
An arm that the file does not list keeps its rate.
"""

import sys

import yaml
from design import CHOSEN, NETWORKS, RATES_FILE, SEEDS

from landscape.analysis.tuned_file import Tuned, TunedArm, read_tuned
from landscape.errors import InputError

_HEADER = "# @package sizes\n# Written by adopt_rates.py, from a tuning.\n"


def rates_after(tuned: Tuned) -> dict[str, dict[str, float]]:
    """For each arm, its `own` rate and that of its network's `plain` arm."""
    own = {name: rates["own"] for name, rates in CHOSEN.items()}
    for found in tuned.arms:
        for net in NETWORKS:
            for arm in net.arms:
                if all(found.config.get(key) == value for key, value in net.where(arm).items()):
                    own[net.config_name(arm)] = _rate(found)
    return {name: {"own": own[name], "plain": own[f"{name.split('_')[0]}_plain"]} for name in own}


def _rate(arm: TunedArm) -> float:
    grid = [trial.values["optimizer.lr"] for trial in arm.trials]
    if any(seed in range(SEEDS) for trial in arm.trials for seed in trial.scores):
        raise InputError(f"{arm.label} was tuned on a seed that the verdicts use")
    if not arm.values or not min(grid) < arm.values["optimizer.lr"] < max(grid):
        raise InputError(f"{arm.label} has no best rate inside its grid; widen that")
    return arm.values["optimizer.lr"]


if __name__ == "__main__":
    try:
        rates = rates_after(read_tuned(sys.argv[1] if sys.argv[1:] else "runs"))
    except InputError as error:
        sys.exit(f"adopt_rates.py: {error}")
    text = yaml.safe_dump({"rates": rates}, default_flow_style=None, sort_keys=False)
    RATES_FILE.write_text(_HEADER + text, encoding="utf-8")
    print(f"Wrote {RATES_FILE}")
