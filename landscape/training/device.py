"""Choose the device, and make it reproducible."""

import os
import random
import re
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import nn

from landscape.errors import InputError

_for_the_last_model = ExitStack()  # undone before the next run in this process


def choose_device(name: str) -> torch.device:
    """The device for a config's `device`, if this machine has it."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        raise InputError(
            f"device={name} is not supported; use auto, cpu, cuda or cuda:N. A run needs float64, "
            "and a random generator that its checkpoints can hold"
        )
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device={name}, but torch finds {count or 'no'} CUDA devices here")
    return device


def prepare_device(
    device: torch.device, deterministic: bool, tf32: bool = False, model: nn.Module | None = None
) -> None:
    """Set torch's global switches. Call it again with the `model`, whose code may have set some."""
    _set_precision(tf32 and device.type == "cuda")
    if device.type != "cuda":
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # deterministic cuBLAS needs it
    torch.cuda.set_device(device.index or 0)
    torch.use_deterministic_algorithms(deterministic, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = not deterministic
    torch.backends.cudnn.deterministic = deterministic
    # With `warn_only`, the fused attention kernels keep their non-deterministic backward pass.
    torch.backends.cuda.enable_flash_sdp(not deterministic)
    torch.backends.cuda.enable_mem_efficient_sdp(not deterministic)
    torch.backends.cuda.enable_cudnn_sdp(not deterministic)
    # cuDNN's RNNs draw dropout from a state of their own, which no checkpoint can hold, and which
    # is reseeded whenever the CUDA generator is restored.
    _for_the_last_model.close()
    if model is not None and any(isinstance(m, nn.RNNBase) and m.dropout for m in model.modules()):
        cudnn = torch.backends.cudnn
        _for_the_last_model.callback(setattr, cudnn, "enabled", cudnn.enabled)
        cudnn.enabled = False


def uses_tf32(device: torch.device) -> bool:
    """Whether products on the device may be taken in TF32."""
    backends = torch.backends
    return device.type == "cuda" and (backends.cudnn.allow_tf32 or backends.cuda.matmul.allow_tf32)


def _set_precision(tf32: bool) -> None:
    """By the older switches, which set the newer too. The reverse makes their getters raise."""
    backends: Any = torch.backends
    if hasattr(backends.cudnn, "conv"):  # from torch 2.9, these hand their value down
        mkldnn = backends.mkldnn
        for owner in (backends, backends.cudnn, mkldnn, mkldnn.conv, mkldnn.rnn):
            owner.fp32_precision = "none"
    torch.set_float32_matmul_precision("highest")
    backends.cuda.matmul.allow_tf32 = backends.cudnn.allow_tf32 = tf32


def seed_everything(seed: int, purpose: int) -> None:
    """Seed the global generators, with a separate stream for each purpose."""
    derived = int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0])
    torch.manual_seed(derived)
    np.random.seed(derived)
    random.seed(derived)
