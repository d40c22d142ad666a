"""Whether today's code still is the network that a stored run trained."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from landscape.errors import InputError
from landscape.probing.recording.provenance import describe_environment
from landscape.results import Run
from landscape.results.resuming import changed_code
from landscape.training.attributes import disposable_globals
from landscape.training.device import uses_tf32
from landscape.training.learner import Learner

log = logging.getLogger(__name__)

TOLERANCE = 1e-4  # relative: far above rounding, and below what another network gives
_FIRST_STEPS = 3  # the later two see the gradient and the optimiser as well


def describe_conditions(device: torch.device) -> dict[str, Any]:
    """The versions and hardware on which a run's bits depend."""
    return describe_environment(device) | {"tf32": uses_tf32(device)}


def check_first_steps(build: Callable[[], Learner], run: Run, code: Mapping[str, str]) -> None:
    """Train a fresh learner for a few steps, and refuse the run if it stored other losses.

    `code` has the digests of the user's modules, as they are now.
    """
    if "train" not in run or run["train"].step[0] != 0:
        return
    stored = run["train"]["loss"][:_FIRST_STEPS]
    then, (now, replayed) = run.provenance, _first_losses(build, code, len(stored))
    stored = stored[: comparable_steps(then, now)]
    if agree(replayed := replayed[: len(stored)], stored):
        return
    if not agree(replayed, _first_losses(build, code, len(stored))[1]):
        return  # a model that does not repeat even itself cannot be checked
    step = next(step for step in range(len(stored)) if not agree(replayed[step], stored[step]))
    found = f"the loss at step {step} is now {replayed[step]:.7g}, and {stored[step]:.7g} is stored"
    edited = changed_code(run.provenance, code)
    if edited or same_random_numbers(then, now):
        raise another_network(found, edited)
    log.warning("%s: %s; another device or torch draws other random numbers", run.path, found)


def another_network(evidence: str, edited: Sequence[str] = ()) -> InputError:
    """The error for a stored run that today's code does not rebuild."""
    cause = f"{', '.join(edited)} has changed" if edited else "The code has changed"
    return InputError(
        f"this is not the network that the run trained: {evidence}. {cause} since; restore it, "
        "or train afresh with another runs_dir or after deleting the run's folder"
    )


def agree(one: Any, other: Any) -> bool:
    """Whether losses are equal up to rounding."""
    return np.allclose(one, other, rtol=TOLERANCE, atol=0, equal_nan=True)


def comparable_steps(then: Mapping[str, Any], now: Mapping[str, Any]) -> int:
    """Other hardware rounds differently, and an update can magnify that."""
    return _FIRST_STEPS if _rounds_alike(then, now) else 1


def losses_from(learner: Learner, start: int, count: int = _FIRST_STEPS) -> list[float]:
    """Train on for a few steps."""
    steps = range(start, start + count)
    return [float(learner.update(step, learner.batches[step])["loss"]) for step in steps]


def describe_network(build: Callable[[], Learner], code: Collection[str]) -> dict[str, list[float]]:
    """Numbers that change with an edit of the network or its training, and with no other edit."""
    with disposable_globals(code):
        learner = build()
        losses = losses_from(learner, 0)
        with torch.no_grad():
            in_eval_mode = float(learner.loss(learner.model.eval(), learner.batches.fixed()))
        sizes = sorted(float(parameter.numel()) for parameter in learner.model.parameters())
        return {"losses": losses, "eval_loss": [in_eval_mode], "sizes": sizes}


def _first_losses(
    build: Callable[[], Learner], code: Collection[str], count: int
) -> tuple[dict[str, Any], list[float]]:
    with disposable_globals(code):
        learner = build()
        return describe_conditions(learner.device), losses_from(learner, 0, count)


def same_random_numbers(then: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Whether a seed gives the same draws under both conditions."""
    same_torch = then.get("versions", {}).get("torch") == now["versions"]["torch"]
    on_cpus = then.get("device") == now["device"] == "cpu"
    # A GPU run that records nothing had cuDNN's default, which is TF32.
    same_gpu = then.get("hardware") == now["hardware"] and then.get("tf32", True) == now["tf32"]
    return same_torch and (on_cpus or same_gpu)


def _rounds_alike(then: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    return same_random_numbers(then, now) and all(
        then.get(k) == now[k] for k in ("hardware", "threads")
    )
