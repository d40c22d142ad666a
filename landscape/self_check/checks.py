"""Each check trains a small network for a few steps, and returns what it found."""

import math
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch

from landscape import metrics
from landscape.probing import Measure, Probe, Tracker
from landscape.probing.recording.provenance import describe_error, without_paths
from landscape.results import Run, open_run
from landscape.results.folder import RunFolder
from landscape.self_check import oracle
from landscape.self_check.comparing import Finding, bit_for_bit, within
from landscape.self_check.networks import build_learner
from landscape.training import checkpoint
from landscape.training.attempt import BuiltRun, attempt
from landscape.training.device import prepare_device
from landscape.training.learner import Learner
from landscape.training.loop import Timetable

_CPU = torch.device("cpu")
_STEPS, _EVERY = 5, 2
_MULTIPLES = (0.5, 4)
# Relative. Float32 rounds at 6e-8, TF32 at 5e-4 and bfloat16 at 4e-3.
_IN_FLOAT32, _IN_FLOAT64 = 1e-4, 1e-6
_THROUGH_KINKS = 5e-3  # a ReLU that rounding flips moves a gradient; other dropout moves it by 1
_IN_16_BITS = 5e-2


@dataclass(frozen=True)
class Outcome:
    """What one check found."""

    check: str
    network: str
    passed: bool
    evidence: str


Check = Callable[[str, torch.device, Path], Finding]


def run_checks(device: torch.device) -> Iterator[Outcome]:
    """One that raises has failed, and the others go on."""
    for name, (check, networks) in CHECKS.items():
        for network in networks:
            with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
                try:
                    passed, evidence = check(network, device, Path(place))
                except Exception as error:
                    passed, evidence = False, describe_error(error).partition("\n")[0]
            yield Outcome(name, network, passed, without_paths(evidence))


def training_is_untouched(network: str, device: torch.device, place: Path) -> Finding:
    """Compare training with and without a tracker."""

    def state_after(learner: Learner) -> dict[str, Any]:
        checkpoint.save(place / "state.pt", learner, _STEPS)
        grads = {name: weight.grad for name, weight in learner.model.named_parameters()}
        modes = {name: module.training for name, module in learner.model.named_modules()}
        return checkpoint.read(place / "state.pt") | {"grad": grads, "mode": modes}

    def without_a_tracker() -> dict[str, Any]:
        learner = build_learner(network, device)
        for step in range(_STEPS):
            learner.update(step, learner.batches[step])
        return state_after(learner)

    expected = without_a_tracker()
    _track(tracked := build_learner(network, device), _many_metrics(), place, _STEPS)
    passed, evidence = bit_for_bit(state_after(tracked), expected)
    if not passed and not bit_for_bit(without_a_tracker(), expected)[0]:
        return False, "training does not repeat itself here, even without a tracker"
    return passed, evidence


def the_trained_function_is_measured(network: str, device: torch.device, place: Path) -> Finding:
    """Compare a probe's loss and gradient with the real step's."""
    learner = build_learner(network, device)
    learner.update(0, learner.batches[0])  # so that no state is as it was built
    measured: dict[str, Any] = {}

    def evaluate_again(probe: Probe) -> float:
        probe.along(1)
        again = probe.at(probe.params)
        for name, (loss, grad) in {
            "at the step": (probe.loss, probe.grad),
            "on returning to it": (again.loss, again.grad),
        }.items():
            measured[f"loss {name}"] = loss
            measured[f"gradient {name}"] = oracle.flat(grad[key] for key in _names(learner))
        return 0

    run = _track(learner, {"again": evaluate_again}, place, 1)
    if run.warnings:
        return False, run.warnings[0]
    trained = {"loss": run["train"]["loss"], "gradient": _trained_gradient(learner)}
    pairs = {name: (value, trained[name.split()[0]]) for name, value in measured.items()}
    return within(_THROUGH_KINKS, pairs)


def autocast_keeps_its_masks(network: str, device: torch.device, place: Path) -> Finding:
    """On a GPU, dropout draws other masks in 16 bits, and so does each fused attention kernel."""
    learner = build_learner(network, device)
    prepare_device(device, deterministic=False)

    def gradient(probe: Probe) -> dict[str, Any]:
        return {"gradient": oracle.flat(probe.grad[name] for name in _names(learner))}

    subject = (learner.model, learner.optimizer, learner.loss)
    tracker = Tracker(*subject, {"seen": gradient}, path=place / "run.h5", quiet=True)
    with tracker, tracker.step(batch := learner.batches[0]):
        with torch.autocast(device.type):
            loss = learner.loss(learner.model, batch)
        loss.backward()
        learner.optimizer.step()
    pair = (open_run(place)["seen"]["gradient"], _trained_gradient(learner))
    return within(_IN_16_BITS, {"gradient": pair})


def probes_keep_full_precision(network: str, device: torch.device, place: Path) -> Finding:
    """In a loop that uses autocast and, on a GPU, TF32."""
    learner = build_learner(network, device, random=False)
    extremes = [math.nan, math.inf, 1 + 2**-52]

    def numbers(probe: Probe) -> dict[str, Any]:
        grad = oracle.flat(probe.grad[name] for name in _names(learner))
        return {"gradient": grad, "extremes": np.array(extremes)}

    def with_autocast(model: torch.nn.Module, batch: Any) -> torch.Tensor:
        with torch.autocast(device.type):
            return learner.loss(model, batch)

    prepare_device(device, deterministic=True, tf32=True)
    subject = (learner.model, learner.optimizer, with_autocast)
    tracker = Tracker(*subject, {"numbers": numbers}, path=place / "run.h5", quiet=True)
    with tracker, tracker.step(batch := learner.batches[0]):
        with_autocast(learner.model, batch).backward()
        learner.optimizer.step()
    stored = open_run(place)["numbers"]
    if not np.array_equal(stored["extremes"][0], extremes, equal_nan=True):
        return False, f"{extremes} was stored as {stored['extremes'][0]}"
    return within(_IN_FLOAT32, {"gradient": (stored["gradient"], _exact_gradient(network))})


def training_keeps_full_precision(network: str, device: torch.device, place: Path) -> Finding:
    """Compare the trained gradient with one in float64."""
    learner = build_learner(network, device, random=False)
    learner.update(0, learner.batches[0])
    pair = (_trained_gradient(learner), _exact_gradient(network))
    return within(_IN_FLOAT32, {"gradient": pair})


def metrics_match_the_oracle(network: str, device: torch.device, place: Path) -> Finding:
    """Compare the metrics with plain autograd in float64."""
    chosen = {
        "loss": metrics.LossLandscape(_MULTIPLES, "gradient"),
        "difference": metrics.GradientPredictiveness(_MULTIPLES, "gradient"),
        "ratio": metrics.BetaSmoothness(_MULTIPLES, "gradient"),
        "shift": metrics.CovariateShift(layers=["head"]),
        "sharpness": metrics.Sharpness(tol=_IN_FLOAT64 / 10),
    }
    run = _track(build_learner(network, device, torch.float64, random=False), chosen, place, 1)
    learner = build_learner(network, _CPU, torch.float64, random=False)
    ray = oracle.along_the_gradient(learner, _MULTIPLES)
    pairs = {
        "loss landscape": (run["loss"]["loss"], ray["loss"]),
        "gradient predictiveness": (run["difference"]["difference"], ray["difference"]),
        "beta-smoothness": (run["ratio"]["ratio"], ray["ratio"]),
        "sharpness": (run["sharpness"]["largest"], oracle.sharpness(learner)),
        "covariate shift": (run["shift"]["difference"], oracle.shift_of_the_head(learner)),
    }
    return within(_IN_FLOAT64, pairs)


def resuming_changes_no_bit(network: str, device: torch.device, place: Path) -> Finding:
    """Compare an interrupted run with a whole one."""

    def setup() -> BuiltRun:
        learner = build_learner(network, device)
        learner.dataset = replace(learner.dataset, test=None)  # a test would take most of the time
        measures = {name: Measure(metric) for name, metric in _many_metrics().items()}
        return BuiltRun(learner, measures, _EVERY, Timetable(_STEPS))

    def train(name: str, stop_at: int | None = None) -> dict[str, Any]:
        (folder := RunFolder(place / name)).path.mkdir(exist_ok=True)
        steps = count(-1)  # an attempt also asks once before it begins
        if failure := attempt(folder, setup, {}, {}, lambda: next(steps) == stop_at):
            raise RuntimeError(failure)
        run = open_run(folder.result)
        rows = {group: dict(table) for group, table in run.items()}
        return checkpoint.read(folder.checkpoint) | {"rows": rows, "status": run.status}

    train("resumed", stop_at=_EVERY + 1)
    resumed = train("resumed")
    if [each["step"] for each in open_run(place / "resumed").provenance["resumes"]] != [_EVERY + 1]:
        return False, "the run did not go on from its checkpoint"
    return bit_for_bit(resumed, train("whole"))


_RANDOM = ("VGG", "transformer", "LSTM")
CHECKS: dict[str, tuple[Check, tuple[str, ...]]] = {
    "training is untouched": (training_is_untouched, _RANDOM),
    "the trained function is measured": (the_trained_function_is_measured, _RANDOM),
    "autocast keeps its dropout masks": (autocast_keeps_its_masks, ("attention",)),
    "probes keep full precision": (probes_keep_full_precision, ("smooth CNN",)),
    "training keeps full precision": (training_keeps_full_precision, ("smooth CNN",)),
    "metrics match the float64 oracle": (metrics_match_the_oracle, _RANDOM),
    "resuming changes no bit": (resuming_changes_no_bit, _RANDOM),
}


def _many_metrics() -> dict[str, Any]:
    return {
        "beta": metrics.BetaSmoothness(_MULTIPLES),
        "shift": metrics.CovariateShift(layers=["head"]),
        "activations": metrics.ActivationStats(layers=["head"]),
        "sharpness": metrics.Sharpness(max_products=2),
    }


def _track(learner: Learner, chosen: Mapping[str, Any], place: Path, steps: int) -> Run:
    subject = (learner.model, learner.optimizer, learner.loss)
    with Tracker(*subject, chosen, _EVERY, place / "run.h5", quiet=True) as tracker:
        for step in range(steps):
            with tracker.step(batch := learner.batches[step]):
                tracker.log("train", **learner.update(step, batch))
    return open_run(place)


def _names(learner: Learner) -> list[str]:
    return [name for name, _ in learner.model.named_parameters()]


def _trained_gradient(learner: Learner) -> torch.Tensor:
    return oracle.flat(w.grad for w in learner.model.parameters() if w.grad is not None)


def _exact_gradient(network: str) -> torch.Tensor:
    learner = build_learner(network, _CPU, torch.float64, random=False)
    return oracle.gradient(learner, learner.model)[1]
