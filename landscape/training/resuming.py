"""Whether a run with the user's own code would go on from its checkpoint as it would have."""

import copy
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from landscape.results import Run
from landscape.results.folder import RunFolder, read_note, write_note
from landscape.training import checkpoint, replay
from landscape.training.attributes import disposable_globals
from landscape.training.learner import Learner


def note_next_losses(folder: RunFolder, learner: Learner, step: int, is_over: bool) -> None:
    """Train a learner that has stopped at `step` a little further, for a resume to compare with.

    A run that is over may be extended, under a schedule that then differs after this step.
    """
    if learner.own_modules:
        with suppress(Exception), disposable_globals(learner.own_modules):  # the run is stored
            losses = replay.losses_from(learner, step, *([1] if is_over else []))
            write_note(folder.next_losses, {"step": step, "losses": losses})


def reason_to_restart(
    build: Callable[[], Learner],
    state: dict[str, Any],
    run: Run,
    folder: RunFolder,
    code: Collection[str],
) -> str | None:
    """Why the run cannot go on from the checkpoint's `state`, by a trial."""
    step, note = state["step"], read_note(folder.next_losses)
    later_rows = run["train"]["loss"][run["train"].step >= step].tolist()
    expected = note["losses"] if note.get("step") == step else later_rows

    def trial() -> tuple[list[str], list[float]]:
        with disposable_globals(code):
            learner = build()
            lost = checkpoint.restore(
                copy.deepcopy(state), learner
            )  # an optimiser keeps what it gets
            then, now = _conditions_of_last_writer(run), replay.describe_conditions(learner.device)
            count = replay.comparable_steps(then, now) * replay.same_random_numbers(then, now)
            losses = replay.losses_from(learner, step, min(count, len(expected)))
            return lost if "attributes" in state else _unsaved(learner, step), losses

    lost, losses = trial()
    if lost:
        return f"the checkpoint at step {step} does not hold {', '.join(lost[:3])}"
    if replay.agree(losses, expected[: len(losses)]) or not replay.agree(losses, trial()[1]):
        return None  # a model that does not repeat even itself cannot be checked
    return (
        f"from the checkpoint at step {step} it goes on with other losses than before, so its code "
        "keeps state that was not saved"
    )


def _conditions_of_last_writer(run: Run) -> dict[str, Any]:
    return (run.provenance.get("resumes") or [run.provenance])[-1]


def _unsaved(learner: Learner, step: int) -> list[str]:
    """For a checkpoint of an earlier release, which saved no attributes."""
    replay.losses_from(learner, step, 1)
    objects = (n for n, metric in learner.metrics.items() if not isinstance(metric, partial))
    own = [n for n in objects if type(learner.metrics[n]).__module__ in learner.own_modules]
    return [*learner.attributes.changed(), *(f"the state of the metric {name}" for name in own)]
