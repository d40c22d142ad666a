"""Choose the device, and make it reproducible."""

import os
import random

import numpy as np
import torch

from landscape.errors import InputError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device={name}, but torch finds {count or 'no'} CUDA devices here")
    return device


def prepare_device(device: torch.device, deterministic: bool) -> None:
    if device.type != "cuda":
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # deterministic cuBLAS needs it
    torch.cuda.set_device(device.index or 0)
    torch.use_deterministic_algorithms(deterministic, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = not deterministic


def seed_everything(seed: int, purpose: int) -> None:
    """Seed the global generators, with a separate stream for each purpose."""
    derived = int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0])
    torch.manual_seed(derived)
    np.random.seed(derived)
    random.seed(derived)
