"""Whether today's code still is the network that a stored run trained."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from landscape.errors import InputError
from landscape.probing.provenance import describe_environment
from landscape.results import Run
from landscape.results.resuming import changed_code
from landscape.training.device import uses_tf32
from landscape.training.learner import Learner

log = logging.getLogger(__name__)

TOLERANCE = 1e-4  # relative: far above rounding, and below what another network gives
_FIRST_STEPS = 3  # the later two see the gradient and the optimiser as well


def describe_conditions(device: torch.device) -> dict[str, Any]:
    return describe_environment(device) | {"tf32": uses_tf32(device)}


def check_first_steps(build: Callable[[], Learner], run: Run, code: Mapping[str, str]) -> None:
    """Train a fresh learner for a few steps, and refuse the run if it stored other losses.

    `code` has the digests of the user's modules, as they are now.
    """
    if "train" not in run or run["train"].step[0] != 0:
        return
    learner = build()
    then, now = run.provenance, describe_conditions(learner.device)
    # Other hardware rounds differently, and an update can magnify that.
    stored = run["train"]["loss"][: _FIRST_STEPS if _rounds_alike(then, now) else 1]
    replayed = _first_losses(learner, len(stored))
    del learner
    if agree(replayed, stored) or not agree(replayed, _first_losses(build(), len(stored))):
        return  # a model that does not repeat even itself cannot be checked
    step = next(step for step in range(len(stored)) if not agree(replayed[step], stored[step]))
    found = f"the loss at step {step} is now {replayed[step]:.7g}, and {stored[step]:.7g} is stored"
    edited = changed_code(run.provenance, code)
    if edited or _same_random_numbers(then, now):
        raise another_network(found, edited)
    log.warning("%s: %s; another device or torch draws other random numbers", run.path, found)


def another_network(evidence: str, edited: Sequence[str] = ()) -> InputError:
    cause = f"{', '.join(edited)} has changed" if edited else "The code has changed"
    return InputError(
        f"this is not the network that the run trained: {evidence}. {cause} since; restore it, "
        "or train afresh with another runs_dir or after deleting the run's folder"
    )


def agree(one: Any, other: Any) -> bool:
    return np.allclose(one, other, rtol=TOLERANCE, atol=0, equal_nan=True)


def _first_losses(learner: Learner, count: int) -> list[float]:
    return [float(learner.update(step, learner.batches[step])["loss"]) for step in range(count)]


def _same_random_numbers(then: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    same_torch = then.get("versions", {}).get("torch") == now["versions"]["torch"]
    on_cpus = then.get("device") == now["device"] == "cpu"
    # A GPU run that records nothing had cuDNN's default, which is TF32.
    same_gpu = then.get("hardware") == now["hardware"] and then.get("tf32", True) == now["tf32"]
    return same_torch and (on_cpus or same_gpu)


def _rounds_alike(then: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    return _same_random_numbers(then, now) and all(
        then.get(k) == now[k] for k in ("hardware", "threads")
    )
