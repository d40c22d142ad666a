"""A stored run's snapshots on their own principal plane."""

from landscape.errors import InputError
from landscape.experiment.stored import Access
from landscape.experiment.surface_job import Slice, slice_batches
from landscape.experiment.surfaces import rebuilt
from landscape.metrics import PrincipalPlane
from landscape.probing.measure import measure
from landscape.results.folder import RunFolder
from landscape.results.measurements import Measurement


def principal_plane(
    folder: RunFolder, settings: Slice, device: str, data_path: str | None, access: Access
) -> Measurement:
    """On the batches, in the mode and with the points of that slice."""
    if len(steps := folder.snapshot_steps()) < 3:
        raise InputError("a plane needs three snapshots or more; train with snapshots.every=N")
    _, learner, _ = rebuilt(folder, steps[-1], device, data_path, access)
    plane = PrincipalPlane({step: folder.snapshot(step) for step in steps}, settings.points)
    model, batches = learner.model.train(settings.mode == "train"), slice_batches(learner, settings)
    return measure(model, learner.loss, batches, {"plane": plane})["plane"]
