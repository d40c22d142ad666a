"""`landscape check` passes here, and each of its checks fails on the fault that it is there for."""

import math
import re

import pytest
import torch

from landscape import Probe, Tracker
from landscape.cli.main import main
from landscape.metrics import BetaSmoothness
from landscape.probing.tensors.randomness import RandomState
from landscape.self_check import checks, comparing
from landscape.training import checkpoint
from landscape.training.learner import Learner
from tests.training.fake_device import DEVICE, fake_device

WITH_AUTOCAST = {"probes keep full precision", "autocast keeps its dropout masks"}


def test_every_check_passes_and_nothing_is_left_behind(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["check", "device=mps", "device=cpu"]) == 0
    output = capsys.readouterr().out
    assert re.search(r"^15 of 15 checks passed", output, re.MULTILINE)
    assert torch.__version__ in output
    assert list(tmp_path.iterdir()) == []


def draws_a_number(real):
    return lambda *arguments: (torch.rand(1), real(*arguments))[1]


def does_not_repeat(real, rates=iter(range(1, 999))):  # noqa: B008
    def update(learner, *arguments):
        learner.schedule = lambda step: 1 / next(rates)
        return real(learner, *arguments)

    return update


def in_eval_mode(real):
    return lambda probe, params: real(probe.in_mode("eval"), params)


def with_other_masks(real):
    return lambda state: (real(state), torch.rand(1))


def rounded_as_tf32(real):
    return property(lambda probe: {k: g.half().float() for k, g in real.fget(probe).items()})


def under_autocast(real):
    return torch.autocast("cpu")(real)


def a_little_further(real):
    return lambda metric, probe: real(type(metric)([1.001 * m for m in metric.multiples]), probe)


def skipped(real):
    return lambda *arguments: None


def raising(real):
    return lambda path, *arguments: path.with_name("absent.txt").read_text()


FAULTS = [
    ("training is untouched", Tracker, "step", draws_a_number, "values differ"),
    ("training is untouched", Learner, "update", does_not_repeat, "even without a tracker"),
    ("the trained function is measured", Probe, "at", in_eval_mode, "on returning"),
    ("autocast keeps its dropout masks", RandomState, "restore", with_other_masks, "gradient"),
    ("probes keep full precision", Probe, "grad", rounded_as_tf32, "gradient: error"),
    ("training keeps full precision", Learner, "update", under_autocast, "gradient: error"),
    ("metrics match the float64 oracle", BetaSmoothness, "__call__", a_little_further, "beta"),
    ("resuming changes no bit", checkpoint, "_restore_rng_state", skipped, "values differ"),
    ("resuming changes no bit", checkpoint, "save", raising, "'absent.txt'"),
]


@pytest.mark.parametrize(
    ("check", "owner", "name", "fault", "cause"), FAULTS, ids=[row[3].__name__ for row in FAULTS]
)
def test_a_fault_fails_its_check(monkeypatch, capsys, check, owner, name, fault, cause):
    function, networks = checks.CHECKS[check]
    monkeypatch.setattr(checks, "CHECKS", {check: (function, networks[-1:])})
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    assert main(["check", "device=cpu"]) == 1
    assert re.search(f"^FAILED +{check} .*{cause}", capsys.readouterr().out, re.MULTILINE)


def test_nan_never_agrees():
    assert not comparing.within(1, {"fine": (1, 1), "broken": (math.nan, 1)})[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("check", sorted(set(checks.CHECKS) - WITH_AUTOCAST))
def test_the_checks_keep_to_their_device(tmp_path, check):
    """All but those with autocast, which the fake device lacks."""
    function, networks = checks.CHECKS[check]
    with fake_device():
        passed, evidence = function(networks[0], DEVICE, tmp_path)
    assert passed, evidence


@pytest.mark.parametrize("argument", ["device=mps", "device=cuda:99", "device=", "cuda", "seed=1"])
def test_a_device_that_cannot_be_checked_is_refused(argument, capsys):
    assert main(["check", argument]) == 2
    assert argument in capsys.readouterr().err
