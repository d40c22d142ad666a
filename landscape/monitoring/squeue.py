"""Ask Slurm about jobs."""

import os
import shutil
import subprocess

_SECONDS_FOR_SLURM_TO_ANSWER = 30


def is_in_grace_time(job: str) -> bool:
    """Whether Slurm has chosen the job for pre-emption, and not yet acted. Also if it won't say."""
    try:
        state, preempted_at = _squeue(f"--jobs={job}", "--states=all", "--Format=State,PreemptTime")
    except (OSError, ValueError):
        return True
    return state == "RUNNING" and preempted_at[0].isdigit()


def jobs_of(users: set[int], cluster: str | None) -> tuple[set[str], str | None]:
    """The ids of these users' jobs, or why they are unknown."""
    if not shutil.which("squeue"):  # the runs may have been copied off the cluster
        return set(), None
    options = ["--all", "--array", "--format=%i", f"--user={','.join(map(str, users))}"]
    try:
        return set(_squeue(*options, *(["-M", cluster] if cluster else []))), None
    except OSError as error:
        return set(), f"squeue failed ({error}); if the job is gone, delete the run's ticket.json"


def _squeue(*options: str) -> list[str]:
    """The words of the answer."""
    defaults = ("SQUEUE_", "SLURM_CLUSTERS", "SLURM_TIME_FORMAT")  # they hide jobs, or reword it
    try:
        answer = subprocess.run(
            ["squeue", "--noheader", *options],
            env={key: value for key, value in os.environ.items() if not key.startswith(defaults)},
            capture_output=True,
            text=True,
            timeout=_SECONDS_FOR_SLURM_TO_ANSWER,
        )
    except subprocess.TimeoutExpired:
        raise OSError("no answer") from None
    if answer.returncode:
        raise OSError(answer.stderr.strip().rpartition("\n")[2])
    return answer.stdout.split()
