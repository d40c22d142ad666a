"""Submit a sweep with submitit. Hydra's launcher would wait for the results, and for ever if a job
dies where sacct is off.

Every private name of submitit that landscape needs is in this file.
"""

import re
import uuid
from typing import Any

import submitit
from submitit.core.utils import DelayedSubmission, JobPaths

from landscape.experiment.worker import WorkerTask

_NOT_FOR_SBATCH = ("_target_", "submitit_folder", "max_num_timeout")


def submit(task: WorkerTask, settings: dict[str, Any]) -> None:
    """One job for each of the task's folders, as an array if there are several."""
    executor = _Executor(settings["submitit_folder"], settings["max_num_timeout"])
    given = {k: v for k, v in settings.items() if k not in _NOT_FOR_SBATCH and v is not None}
    executor.update_parameters(**executor._convert_parameters(given))  # mem_gb to mem, and so on
    calls = [DelayedSubmission(_Requeued(), task, index) for index in range(len(task.folders))]
    executor.submit_together(calls)
    if executor.cluster:
        task.sweep.note_slurm_cluster(executor.cluster)


class _Requeued(submitit.helpers.Checkpointable):
    """submitit requeues only a callable of this kind."""

    def __call__(self, task: WorkerTask, index: int) -> str | None:
        return task(index)


class _Executor(submitit.SlurmExecutor):
    """Keeps the cluster that sbatch names in its answer, which submitit drops."""

    cluster: str | None = None

    def submit_together(self, calls: list[DelayedSubmission]) -> None:
        """As `map_array`, which would send the array through a plain executor of its own."""
        self.folder.mkdir(parents=True, exist_ok=True)
        drafts = [self.folder / f"{uuid.uuid4().hex}.pkl" for _ in calls]
        for call, draft in zip(calls, drafts, strict=True):
            call.set_timeout(self.parameters.get("time", 5), self.max_num_timeout)
            call.dump(draft)
        if is_array := len(calls) > 1:
            self.parameters["map_count"] = len(calls)
        job_id = self._submit_command(self._submitit_command_str).job_id
        for index, draft in enumerate(drafts):
            paths = JobPaths(self.folder, f"{job_id}_{index}" if is_array else job_id)
            paths.move_temporary_file(draft, "submitted_pickle")

    def _get_job_id_from_submission_command(self, answer: Any) -> str:  # type: ignore[override]
        if named := re.search(r"job \d+ on cluster (\S+)", answer):
            self.cluster = named[1]
        return super()._get_job_id_from_submission_command(answer)
