"""All that a run needs to go on bit for bit. Batches and lr follow from the step."""

import io
import pickle
import random
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from landscape.errors import InputError
from landscape.results.files import replacing
from landscape.torch_internals import tree_map_only
from landscape.training.learner import Learner
from landscape.training.replay import another_network

CHECKPOINT_VERSION = 1


def save(path: Path, learner: Learner, step: int) -> None:
    """Store the state before update `step`."""
    weights = learner.model.state_dict()
    weights.update(_on_cpu(dict(weights)))  # in place, which keeps the modules' version numbers
    buffers = learner.model.named_buffers()
    state = {
        "format_version": CHECKPOINT_VERSION,
        "step": step,
        "model": weights,
        "other_buffers": {name: buffer.cpu() for name, buffer in buffers if name not in weights},
        "optimizer": _on_cpu(learner.optimizer.state_dict()),
        "random": _rng_state(learner.device),
        "attributes": learner.attributes.changed(),
    }
    image = io.BytesIO()  # written straight to a full disk, torch would hide the cause
    torch.save(state, image)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(image.getbuffer())


def read(path: Path) -> dict[str, Any]:
    """The stored state. Nothing in the file is executed."""
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():  # torch skips the checksums
                raise zipfile.BadZipFile(f"{member} has changed")
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, KeyError) as error:
        raise InputError(
            f"{path} is damaged or holds more than tensors; without it, the run starts over"
        ) from error
    if version > CHECKPOINT_VERSION:
        raise InputError(f"{path} has format version {version}: upgrade landscape to read it")
    return state


def load(path: Path, learner: Learner) -> int:
    """Put the learner and the random generators into the stored state, and return its step."""
    restore(state := read(path), learner)
    return state["step"]


def restore(state: dict[str, Any], learner: Learner) -> list[str]:
    """Returns the attributes of the user's code that could not be put back."""
    try:
        learner.model.load_state_dict(state["model"])
    except RuntimeError as error:
        raise another_network(
            f"its weights do not fit ({' '.join(str(error).split()):.200})"
        ) from None
    for name, value in state["other_buffers"].items():
        owner, _, attribute = name.rpartition(".")
        setattr(learner.model.get_submodule(owner), attribute, value.to(learner.device))
    learner.optimizer.load_state_dict(state["optimizer"])
    lost = learner.attributes.restore(state.get("attributes", {}))
    _restore_rng_state(state["random"], learner.device)
    return lost


def _on_cpu(state: Any) -> Any:
    """So that a plain `torch.load` works on a machine without a GPU."""
    return tree_map_only(torch.Tensor, lambda tensor: tensor.cpu(), state)


def _rng_state(device: torch.device) -> dict[str, Any]:
    name, key, *rest = np.random.get_state()
    return {
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        "numpy": (name, np.asarray(key).tolist(), *rest),
        "python": random.getstate(),
    }


def _restore_rng_state(state: dict[str, Any], device: torch.device) -> None:
    torch.set_rng_state(state["torch"])
    if device.type == "cuda" and state["cuda"] is not None:
        torch.cuda.set_rng_state(state["cuda"], device)
    np.random.set_state(state["numpy"])
    random.setstate(state["python"])
