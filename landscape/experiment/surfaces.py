"""Rebuild a stored run at a saved step, for a loss surface around it."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

from landscape.errors import InputError
from landscape.experiment import build, identity
from landscape.experiment.checks import checked
from landscape.experiment.stored import Access, check_same_network, open_job
from landscape.experiment.surface_job import Slice, SurfaceJob
from landscape.results.folder import RunFolder
from landscape.results.run import read_run
from landscape.training import checkpoint
from landscape.training.learner import Learner


def begin_surface(
    folder: RunFolder,
    settings: Slice,
    step: int | None,
    device: str,
    data_path: str | None,
    access: Access,
) -> tuple[SurfaceJob, int, Generator[None, None, None]]:
    """The job, how many points it has stored, and a generator that computes one at each turn."""
    job, learner, step = rebuilt(folder, step, device, data_path, access)
    surface = SurfaceJob(learner, step, settings, folder.path / "surfaces")
    start, complete = surface.stored()
    stored = identity.shareable(job["config"], job.get("legacy_defaults", {}))
    points = (_ for _ in ()) if complete else surface.compute(start, stored, job["provenance"])
    return surface, start, points


def rebuilt(
    folder: RunFolder, step: int | None, device: str, data_path: str | None, access: Access
) -> tuple[dict[str, Any], Learner, int]:
    """The run's job note, its learner at that step or the last saved one, and the step."""
    job, config, _ = open_job(folder, access)
    config["device"] = device
    if data_path is not None:
        config["data"] = config["data"] | {"path": data_path}
    state = _saved_state(folder, step)
    config, fingerprint = checked(config), job["provenance"]["data"]["fingerprint"]
    with suppress(FileNotFoundError):  # the weights are enough for a surface
        check_same_network(read_run(folder.result, ["train"]), config, fingerprint)
    learner = build.build_learner(config, fingerprint)
    if lost := [path for path in checkpoint.restore(state, learner) if path.startswith("model.")]:
        raise InputError(f"its checkpoint cannot hold {lost[0]}, so the model cannot be rebuilt")
    return job, learner, state["step"]


def _saved_state(folder: RunFolder, step: Any) -> dict[str, Any]:
    saved = {kept: folder.snapshot(kept) for kept in folder.snapshot_steps()}
    if step not in saved and folder.checkpoint.exists():
        state = checkpoint.read(folder.checkpoint)
        saved[state["step"]] = folder.checkpoint
        if state["step"] == (max(saved) if step is None else step):
            return state
    if not saved:
        raise InputError("it has no checkpoint or snapshot, so its weights are not known")
    if step is not None and step not in saved:
        raise InputError(
            f"step={step} was not saved, only {sorted(saved)}; snapshots.every=N keeps more"
        )
    return checkpoint.read(saved[max(saved) if step is None else step])
