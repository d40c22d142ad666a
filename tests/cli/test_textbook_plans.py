"""The textbook experiments at workstation scale are those that their claims expect."""

from collections import defaultdict

import pytest

from landscape.analysis.configs import flatten
from landscape.experiment.checks import checked
from landscape.experiment.compose import compose_jobs
from landscape.experiment.identity import run_hash
from landscape.experiment.yaml_files import BUILT_IN, read_mapping
from landscape.paper_figures.claims import architectures, textbook_statistics, tuning


def configs(*overrides):
    return [checked(job.config) for job in compose_jobs(overrides, None)]


def fits(config, pick):
    flat = flatten(config)
    wanted = {key: v if isinstance(v, tuple) else (v,) for key, v in pick.where.items()}
    return all(flat.get(key) in values for key, values in wanted.items())


def by_norm(setup, *norms, where=None):
    return [setup.arm(where or {}, norm=norm) for norm in norms]


f, a = textbook_statistics, architectures
ARMS = {
    "sigmoid": by_norm(f.SIGMOID, "none", "batch"),
    "small_batch": [
        pick
        for size in (4, 32)
        for pick in by_norm(
            f.SMALL_BATCH, "batch", "layer", "group", where={"train.batch_size": size}
        )
    ],
    "batch_noise": [f.WHOLE_BATCH, *f.GROUPS.values()],
    "resnet": list(map(a.at_own_rate, [a.BOTH, a.ZERO_GAMMA, *a.LACKING.values()])),
    "transformer_padding": [a.LAYER, a.BN, a.PADDED_BN],
    # Composing is slow, so one learning rate stands for each grid.
    "learning_rate optimizer.lr=2": by_norm(f.LEARNING_RATE, "none", "batch"),
    "transformer_rates optimizer.lr=0.004": by_norm(a.RATES, "none", "layer"),
}


@pytest.mark.parametrize("experiment", ARMS)
def test_each_arm_has_five_seeds_and_they_run_in_turn(experiment):
    runs, picks = configs(*f"experiment={experiment} scale=workstation".split()), ARMS[experiment]
    assert [run["seed"] for run in runs] == sorted([*range(tuning.SEEDS)] * len(picks))
    seeds = defaultdict(list)
    for run in runs:
        (pick,) = (pick for pick in picks if fits(run, pick))
        seeds[pick].append(run["seed"])
    assert list(seeds.values()) == [[0, 1, 2, 3, 4]] * len(picks)
    assert len({str(picks[0].setup.fixed(flatten(run) | {"seed": 0})) for run in runs}) == 1


def test_the_tuned_rates_are_in_the_grid_that_is_run():
    (grid,) = read_mapping(BUILT_IN / "experiment/learning_rate.yaml")["sizes"]["workstation"][
        "grids"
    ]
    rates = map(float, grid["optimizer.lr"].split(","))
    assert set(tuning.FASTEST_RATES.values()) <= set(rates)


@pytest.mark.parametrize(
    ("typed", "released"),
    [
        ("experiment=sigmoid norm=batch", "01bcb5d05d"),
        ("experiment=small_batch norm=batch train.batch_size=2", "49250fa6dd"),
    ],
)
def test_the_laptop_runs_keep_their_hashes(typed, released):
    (config,) = configs(*typed.split(), "scale=laptop", "seed=0")
    assert run_hash(config, "") == released
