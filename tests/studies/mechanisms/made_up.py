"""Runs of the study's arms whose numbers are chosen."""

import json
from pathlib import Path

import numpy as np

from landscape.results import Run
from tests.analysis.made_up import table

STEPS = 500
FIELDS = (
    *("loss_band", "gradient_change", "beta", "sharpness"),
    *("covariate_shift", "stable_rank", "gradient_growth"),
)
_TARGETS = {
    "batch": "landscape.models.batch_norm",
    "sgd": "torch.optim.SGD",
    "constant": "landscape.training.schedules.constant",
}


def run(net, arm, lr, seed, accuracy, experiment="main", status="finished", **measures):
    """`accuracy` and each measure are a number, or one for each step at which they are taken."""
    essence = {"train": {"steps": STEPS}}
    for key, value in (net.where(arm) | {"optimizer.lr": lr, "model.name": net.name}).items():
        group, name = key.split(".")
        essence.setdefault(group, {})[name] = value
    for group in ("norm", "optimizer", "schedule"):
        essence[group]["_target_"] = _TARGETS.get(essence[group]["name"])
    tables = {
        "train": table(range(STEPS), loss=1, accuracy=accuracy),
        "test": table([STEPS], loss=1, accuracy=np.max(accuracy)),
        "measures": table(range(0, STEPS, 25), "measures", **dict.fromkeys(FIELDS, 1) | measures),
    }
    name = f"{net.config_name(arm)}-{lr}-{seed}"
    data = {"name": "made-up", "fingerprint": "made-up", "chance": 0.1}
    provenance = {"arm": json.dumps(essence), "hash": name, "data": data}
    config = essence | {"seed": seed, "scale": "cpu", "experiment": experiment}
    return Run(Path(name, "run.h5"), status, config, provenance, None, tables)
