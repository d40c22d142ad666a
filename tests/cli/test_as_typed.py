"""Overrides and YAML files mean what their writer meant, and labels say what was trained."""

from dataclasses import replace
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from landscape.analysis import group_arms, names
from landscape.analysis.comparisons import ANY
from landscape.analysis.labels import arm_kind, describe
from landscape.cli.main import main
from landscape.errors import InputError
from landscape.experiment import identity, naming
from landscape.experiment.checks import checked
from landscape.experiment.compose import BUILT_IN, compose_jobs
from landscape.experiment.planning import plan
from tests.analysis.made_up import run

GLOBAL = "# @package _global_\n"
SITE = GLOBAL + "defaults: [slurm]\nhydra:\n  launcher:\n    "


@pytest.fixture
def composed(tmp_path):
    def compose(line, **files):
        for group, text in files.items():
            (tmp_path / group).mkdir(exist_ok=True)
            (tmp_path / group / "mine.yaml").write_bytes(text.encode())
        (job,) = compose_jobs([*(f"{g}=mine" for g in files), *line.split()], tmp_path)
        return job

    return compose


@pytest.mark.parametrize(
    "start",
    [
        "\ufeff" + GLOBAL,
        "---\n" + GLOBAL,
        "# " + "Notes. " * 100 + "\n\n" + GLOBAL,
        "\ufeff%YAML 1.1\r\n---\r\n#@package _global_  # as the manual says\r\n",
    ],
)
def test_the_package_line_counts_wherever_it_is_above_the_keys(composed, start):
    assert composed("", experiment=start + "seed: 3").config["seed"] == 3


def test_slurm_gets_the_text_that_was_written(composed):
    written = "account: 0123\n    qos: no\n    comment: 1.10\n    mem_gb: 1_6\n    exclude: null"
    more = "\n    additional_parameters: {time: 4:00:00, reservation: 2024_17, exclusive: yes}"
    launcher = composed(
        "hydra.launcher.partition=2024_17,1e3", launcher=SITE + written + more
    ).launcher
    keys = ("account", "qos", "comment", "mem_gb", "exclude", "partition")
    assert [launcher[key] for key in keys] == ["0123", "no", "1.10", 16, None, "2024_17,1e3"]
    expected = {"requeue": True, "time": "4:00:00", "reservation": "2024_17", "exclusive": True}
    assert launcher["additional_parameters"] == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"launcher": SITE + "timeout_min: 4:00:00"}, "line 5: YAML reads 4:00:00 as 14400"),
        ({"experiment": GLOBAL + "seed: 010"}, "line 2: YAML reads 010 as 8"),
        ({"launcher": SITE.removeprefix(GLOBAL) + "qos: low"}, "must begin with '# @package"),
        ({"experiment": GLOBAL + "seed: [1"}, r"mine\.yaml"),
        ({"experiment": GLOBAL + "norm: {name: none}"}, "override /norm: none"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(composed, files, cause):
    with pytest.raises(InputError, match=cause):
        composed("", **files)


def test_the_last_of_a_repeated_key_wins(composed):
    line = (
        "seed=1,2 model=transformer +optimizer.dampening=1 optimizer.dampening=0 model=mlp seed=3"
    )
    config = composed(line).config
    assert (config["seed"], config["optimizer"]["dampening"]) == (3, 0)
    assert (config["model"]["name"], config["data"]["name"]) == ("mlp", "fashion_sample")


@pytest.mark.parametrize(
    ("line", "folder", "kind", "net"),
    [
        ("norm=l1 norm.p=2", "vgg11-l2", "ℓ2", "VGG-11"),
        ("norm=linf norm.p=1.5", "vgg11-l1.5", "ℓ1.5", "VGG-11"),
        ("model=vgg16 model.depth=11 norm.name=batch", "vgg11-batch", "BN", "VGG-11"),
        ("model=resnet20 model.depth=8 ~norm._target_", "resnet8-plain", "Plain", "ResNet-8"),
        ("norm._target_=mine.renorm", "vgg11-renorm", "Renorm norm", "VGG-11"),
        ("model._target_=a.b model.name=resnet_v2", "resnet_v2-batch", "BN", "resnet_v2"),
        ("model._target_=a.b model.name=vgg16", "vgg16-batch", "BN", "vgg16"),
    ],
)
def test_a_label_follows_what_is_trained(composed, line, folder, kind, net):
    config = checked(composed(line).config)
    (arm,) = arms = group_arms([replace(run(), config=identity.shareable(config))])
    assert (naming.label(config), arm_kind(arm)) == (f"{folder}-lr0.1-seed0", kind)
    assert describe(*ANY.comparisons(arms)).startswith(net)


def test_every_built_in_file_has_its_true_name():
    for group in names.GROUPS:
        for file in set((BUILT_IN / group).glob("*.yaml")) - {BUILT_IN / "model/custom.yaml"}:
            node = OmegaConf.to_container(OmegaConf.load(file))
            assert names.built_in_name(group, node) == node["name"] == file.stem
            assert names.is_reserved(group, file.stem)


def test_a_run_keeps_a_folder_that_has_its_hash(composed, tmp_path):
    line = f"model=dln model.depth=2 data=regression norm=l1 norm.p=2 runs_dir={tmp_path}"
    (new,) = plan([composed(line)], runs_here=True)
    (old := Path(str(new.folder.path).replace("dln-l2", "dln-l1"))).mkdir(parents=True)
    assert plan([composed(line)], runs_here=True)[0].folder.path == old != new.folder.path


def test_a_surface_past_the_limit_is_refused(tmp_path, capsys):
    assert main(["surface", str(tmp_path), "points=100000"]) == 2
    assert "the limit is 1,000,000" in capsys.readouterr().err
