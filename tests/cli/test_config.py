"""From a command line to a run: precedence, mistakes, identity, optimisers and schedules."""

import numpy as np
import pytest
import torch

from landscape import open_run
from landscape.cli.main import main
from landscape.errors import InputError
from landscape.experiment import build, identity
from landscape.experiment.checks import checked
from landscape.experiment.compose import compose_jobs

PINNED_HASH = "b5df1e8113"


def configs(line, folder=None):
    return [checked(job.config) for job in compose_jobs(line.split(), folder)]


def hash_of(line):
    return identity.run_hash(configs(line)[0], "data")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train.step=3", "did you mean 'train.steps'"),
        ("+train.stepz=3", "unknown key"),
        ("norm=batsh", "unknown norm 'batsh'"),
        ("metrics=[beta]", "unknown metrics"),
        ("optimizer.lr=0.1,-0.1", "optimizer.lr must be"),
        ("optimizer.momentum=-1", "momentum"),
        ("optimizer.momentum='0.9'", "optimizer.momentum is the text '0.9'"),
        ("train.steps=0", "train.steps must be"),
        ("train.steps 3", "KEY=VALUE"),
        ("train.batch_size=6001", "batch"),
        ("data.path=absent.zip", "absent.zip"),
        ("device=cuda:99", "CUDA"),
        ("model.width=0", "width"),
        ("measure.multiples=[0,1]", "cannot include 0"),
        ("metrics.covariate_shift.layers=[conv99]", "conv99"),
        ("+metrics.mine._target_=nowhere.metric", "cannot import"),
        ("model._target_=nowhere.net", "cannot import"),
        ("device=mps", "no other device is supported"),
        ("train=3", "train"),
        ("norm.name=none,batch", "norm=none"),
        ("noise.name=paper", "noise=paper"),
        ("model.name=resnet18", "model=NAME"),
        ("optimizer.name=adam", "optimizer=adam"),
        ("schedule.name=cosine", "schedule=cosine"),
        ("data.name=cifar10", "data=cifar10"),
        ("+optimizer.maximize=no", "true or false"),
        ("+optimizer.foreach=off", "true or false"),
        ("model=resnet20 model.skips='false'", "true or false"),
        ("metrics.activations.per_channel=no", "per_channel"),
        ("optimizer.weight_decay=nan", "finite"),
        ("optimizer.weight_decay=true", "must be a number"),
        ("optimizer=adam optimizer.betas=[0.9,nan]", "finite"),
        ("noise=paper noise.shift=inf", "finite"),
        ("schedule=stepwise schedule.factor=nan", "finite"),
        ("model.width=50000", "the limit is 1,000,000,000"),
        ("model.width=1e30", "the limit"),
        ("model=mlp model.depth=1000000", "the limit is 10,000"),
        ("metrics.activations.bins=10000000000", "the limit"),
        ("threads=100000", "the limit"),
        ("seed=range(1000000)", "more than 10,000 runs"),
        ("seed=shuffle(range(1000000000000))", "more than 10,000 runs"),
        ("seed=range(200) optimizer.lr=range(0.1,1,0.01)", "more than 10,000 runs"),
        ("experiment=vgg seed=range(5000)", "more than 10,000 runs"),
    ],
)
def test_a_mistake_is_one_short_message_and_creates_nothing(
    line, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *line.split()]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message and len(message) < 400
    assert not list(tmp_path.iterdir())


def test_each_seed_of_a_sweep_gets_the_config_that_it_gets_alone():
    line = ["++metrics.sharpness.seed=${seed}", "metrics=[sharpness]"]
    swept = compose_jobs([*line, "seed=3,0", "norm=none,batch"], None)
    typed = [[f"seed={seed}", f"norm={norm}"] for seed in (3, 0) for norm in ("none", "batch")]
    assert swept == [compose_jobs(line + each, None)[0] for each in typed]
    assert [job.config["metrics"]["sharpness"]["seed"] for job in swept] == [3, 3, 0, 0]


def test_typed_values_beat_the_experiment_and_the_scale():
    jobs = configs("experiment=demo scale=paper seed=7 model=vgg11 train.steps=1e3 noise=none")
    seen = {(c["seed"], c["model"]["depth"], c["train"]["steps"], c["noise"]["name"]) for c in jobs}
    assert seen == {(7, 11, 1000, "none")}
    assert {config["model"]["width"] for config in jobs} == {64}


@pytest.mark.parametrize("header", ["", "# package _global_\n"])
def test_an_experiment_whose_keys_hydra_would_misplace_is_refused(header, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(f"{header}seed: 3")
    with pytest.raises(InputError, match="@package _global_"):
        configs("experiment=mine", tmp_path)


def test_arms_of_one_seed_share_weights_and_batches():
    def start(config):
        learner = build.build_learner(config, build.load_data(config["data"]).fingerprint)
        weights = [p.flatten() for p in learner.model.parameters() if p.ndim > 1]
        return torch.cat(weights), learner.batches[5][0]

    first, *others = map(start, configs("experiment=demo seed=0 model.width=2"))
    assert len(others) == 2 and all(all(map(torch.equal, first, other)) for other in others)
    assert not any(map(torch.equal, first, start(configs("seed=1 model.width=2")[0])))


def test_the_hash_is_pinned_and_covers_only_what_changes_a_number():
    assert hash_of("") == PINNED_HASH
    assert hash_of("optimizer.lr=1e-1 device=cpu runs_dir=x snapshots.every=3") == PINNED_HASH
    assert PINNED_HASH not in map(hash_of, ["seed=1", "measure.every=7", "norm.eps=1e-3"])
    assert identity.run_hash(configs("")[0], "other data") != PINNED_HASH


def test_a_later_key_counts_only_when_it_changes_the_behaviour(monkeypatch):
    monkeypatch.setitem(identity.LEGACY_DEFAULTS, "optimizer.nesterov", False)
    assert hash_of("+optimizer.nesterov=false") == PINNED_HASH
    assert hash_of("+optimizer.nesterov=true") != PINNED_HASH


@pytest.mark.parametrize(
    ("optimizer", "kind", "schedule", "factors"),
    [
        ("sgd", torch.optim.SGD, "constant schedule.warmup=2", [0.5, 1, 1, 1]),
        ("adam", torch.optim.Adam, "cosine", (1 + np.cos(np.pi * np.arange(4) / 4)) / 2),
        ("adamw", torch.optim.AdamW, "stepwise", [1, 1, 0.1, 0.01]),
    ],
)
def test_optimisers_and_schedules_train_as_in_plain_torch(
    optimizer, kind, schedule, factors, tmp_path
):
    line = (
        f"model=dln model.depth=2 data=regression metrics=[] train.steps=4 runs_dir={tmp_path} "
        f"optimizer={optimizer} optimizer.lr=1e-4 optimizer.weight_decay=0.5 schedule={schedule}"
    )
    assert main(["run", *line.split()]) == 0
    (config,) = configs(line)
    learner = build.build_learner(config, build.load_data(config["data"]).fingerprint)
    plain, losses = kind(learner.model.parameters(), weight_decay=0.5), []
    for step, factor in enumerate(factors):
        plain.param_groups[0]["lr"] = 1e-4 * factor
        plain.zero_grad()
        (loss := learner.loss(learner.model, learner.batches[step])).backward()
        plain.step()
        losses.append(loss.item())
    rows = open_run(next(tmp_path.glob("*/*/run.h5")))["train"]
    np.testing.assert_allclose(rows["lr"], 1e-4 * np.array(factors))
    np.testing.assert_allclose(rows["loss"], losses, rtol=1e-6)
