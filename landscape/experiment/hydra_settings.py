"""Of Hydra's own settings, those that landscape does not act on are refused."""

from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf

from landscape.analysis.configs import differing_keys, flatten, without
from landscape.errors import InputError

LAUNCHERS = {"submitit_slurm": "slurm", "joblib": "local"}
"""Ours for each of Hydra's."""

_ACTED_ON = ("launcher", "sweeper.params", "searchpath")
_FOLLOW_FROM_THE_COMMAND = (
    "runtime",
    "overrides",
    "job.override_dirname",
    "job.config_name",
    "mode",
)
_ALWAYS_TRUE_HERE = {"job.chdir": False, "output_subdir": None}
_QUIET_LOGGING = ("none", "disabled")
_INSTEAD = {
    "sweeper": "list the values to sweep, as in optimizer.lr=0.01,0.1",
    "job.env_": "export the variable in your shell, or on Slurm in hydra.launcher.setup",
    "callbacks": "call landscape.experiment.run from Python, and act on what it returns",
    "sweep.": "use runs_dir=FOLDER",
    "run.": "use runs_dir=FOLDER",
    "job.name": "to name a Slurm job, use hydra.launcher.name",
}


def check_hydra_settings(config: DictConfig, defaults: DictConfig) -> None:
    """`defaults` is the config without any override."""
    choices = config.hydra.runtime.choices
    quiet = [k for k in ("job_logging", "hydra_logging") if choices[f"hydra/{k}"] in _QUIET_LOGGING]
    given, usual = (
        without(_settings(each), (*_ACTED_ON, *_FOLLOW_FROM_THE_COMMAND, *quiet))
        for each in (config, defaults)
    )
    for key in differing_keys([given, usual]):
        if (key, given.get(key)) not in _ALWAYS_TRUE_HERE.items():
            advice = (text for start, text in _INSTEAD.items() if key.startswith(start))
            raise InputError(f"hydra.{key} would be ignored; {next(advice, 'leave it out')}")


def _settings(config: DictConfig) -> Mapping[str, Any]:
    settings: Any = OmegaConf.to_container(config.hydra)
    return flatten(settings)
