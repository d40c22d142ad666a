"""What to ask of Slurm for a sweep, and in which environment."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from submitit.helpers import clean_env

from landscape.errors import InputError
from landscape.monitoring.queue import Sweep

Settings = dict[str, Any]

_GPU_COUNTS = ("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket")
_GPU_IN_A_LIST = re.compile(r"(^|,)(gres[/:])?(gpu|shard|mps)\b")
# The user's or the site's own choices, as against what an allocation sets.
_CHOSEN_VARIABLES = re.compile(
    r"SLURM_(CONF.*|JWT)|SBATCH_(?!MEM_BIND|CPU_BIND).*|SUBMITIT_PREEMPT_SIGNAL"
)
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


def for_runs(settings: Settings, configs: Sequence[Mapping[str, Any]]) -> Settings:
    """The site's settings, completed for these runs. Refuses what no job could get."""
    options = _options(settings)
    for key, value in options.items():
        if isinstance(value, str) and "\n" in value:  # the script would run the rest as a command
            raise InputError(f"Slurm's option {key} must be one line, not {value!r}")
    if "cpus_per_gpu" in options:
        if options.get("cpus_per_task", 1) != 1:
            raise InputError("Slurm takes cpus_per_task or cpus_per_gpu, not both")
        settings = settings | {"cpus_per_task": None}
    return _with_gpu(settings, configs)


def asks_for_gpu(settings: Settings) -> bool:
    """Whether a job with these settings gets a GPU, by any of Slurm's options."""
    options = _options(settings)
    lists = (str(options.get(key, "")) for key in ("gres", "tres_per_task"))
    counts = (str(options.get(key, 0)) for key in _GPU_COUNTS)
    return any(map(_GPU_IN_A_LIST.search, lists)) or any(count != "0" for count in counts)


def for_sweep(settings: Settings, sweep: Sweep) -> Settings:
    """The settings as submitit gets them."""
    options, extra = _options(settings), _additional(settings)
    cores = options.get("cpus_per_task")
    # Into the job's script, which is where a later command looks for it.
    if clusters := options.get("clusters") or os.environ.get("SLURM_CLUSTERS"):
        extra["clusters"] = clusters
    # In Slurm 22.05 and 23.02, srun does not inherit this, and binds all threads to one core.
    setup = [f"export SRUN_CPUS_PER_TASK={cores}"] if cores else []
    return settings | {
        "submitit_folder": str(sweep.logs),
        "setup": [*setup, *(settings["setup"] or [])],
        "additional_parameters": extra,
        # A longer warning would stop a short job as soon as it starts, again and again.
        "signal_delay_s": min(settings["signal_delay_s"], _seconds_allowed(settings) // 4),
    }


@contextmanager
def outside_any_allocation() -> Iterator[None]:
    """sbatch passes on the environment, where another job's memory or binding can kill ours."""
    chosen = {key: value for key, value in os.environ.items() if _CHOSEN_VARIABLES.fullmatch(key)}
    with clean_env(_GPU_VARIABLES if "SLURM_JOB_ID" in os.environ else ()):
        os.environ.update(chosen)
        yield


def _with_gpu(settings: Settings, configs: Sequence[Mapping[str, Any]]) -> Settings:
    """The settings with one GPU, if a run needs it and the site has said nothing of GPUs."""
    options = _options(settings)
    if settings["gpus_per_node"] == 0:  # as on a cluster that does not schedule its GPUs
        return settings | {"gpus_per_node": None}
    if asks_for_gpu(settings) or not (any(map(_needs_gpu, configs)) or "cpus_per_gpu" in options):
        return settings
    if other := {c["device"] for c in configs} - {"auto", "cpu", "cuda", "cuda:0"}:
        raise InputError(f"device={min(other)}, but a Slurm job gets one GPU; use device=cuda")
    return settings | {"gpus_per_task" if "cpus_per_gpu" in options else "gpus_per_node": 1}


def _needs_gpu(config: Mapping[str, Any]) -> bool:
    return config["scale"] == "paper" if config["device"] == "auto" else config["device"] != "cpu"


def _seconds_allowed(settings: Settings) -> int:
    """Slurm's times are M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    options = _options(settings)
    text = str(options.get("timelimit") or options.get("time"))
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        return settings["timeout_min"] * 60
    numbers = [int(number) for number in re.split("[-:]", text)]
    units = (86400, 3600, 60, 1)[0 if "-" in text else 1 if len(numbers) == 3 else 2 :]
    return sum(number * unit for number, unit in zip(numbers, units, strict=False))


def _options(settings: Settings) -> Settings:
    """What sbatch will go by. Its `SBATCH_` variables beat the script."""
    variables = {
        key.removeprefix("SBATCH_").lower(): value
        for key, value in os.environ.items()
        if key.startswith("SBATCH_") and value
    }
    merged = settings | _additional(settings) | variables
    return {key: value for key, value in merged.items() if value is not None}


def _additional(settings: Settings) -> Settings:
    """In submitit's spelling, so that each replaces its option of the same name."""
    given = {key.replace("-", "_"): v for key, v in settings["additional_parameters"].items()}
    if "cluster" in given:  # sbatch takes both
        given["clusters"] = given.pop("cluster")
    if given.get("no_requeue") or given.get("requeue") is False:
        given |= {"no_requeue": True, "requeue": None}
    return {key: value for key, value in given.items() if value is not None and value is not False}
