"""The conditions under which every probe runs: eager, and in at least float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor


def widened(tensor: Tensor) -> Tensor:
    """A detached copy, in float32 if the tensor is in a narrower floating type."""
    narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return tensor.detach().to(torch.float32 if narrow else tensor.dtype, copy=True)


@contextmanager
def exact() -> Iterator[None]:
    """Turn off compilation, autocast and TF32, even where the loss function asks for them."""
    with ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        # An autocast block inside the user's code would switch it back on through this function.
        stack.enter_context(temporarily(torch, "set_autocast_enabled", lambda *arguments: None))
        # Re-entrant checkpoints work only with `.backward()`, which would write to `.grad`.
        checkpoints = SimpleNamespace(apply=_checkpoint_without_reentry)
        stack.enter_context(temporarily(torch.utils.checkpoint, "CheckpointFunction", checkpoints))
        for owner, name, value in _full_precision_settings():
            stack.enter_context(temporarily(owner, name, value))
        yield


def _checkpoint_without_reentry(function: Any, preserve_rng_state: bool, *arguments: Any) -> Any:
    return torch.utils.checkpoint.checkpoint(
        function, *arguments, use_reentrant=False, preserve_rng_state=preserve_rng_state
    )


def _full_precision_settings() -> list[tuple[Any, str, Any]]:
    backends: Any = torch.backends
    if not hasattr(backends.cudnn, "conv"):  # before torch 2.9
        return [(backends.cuda.matmul, "allow_tf32", False), (backends.cudnn, "allow_tf32", False)]
    gpu = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    cpu = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    reduced = [owner for owner in gpu + cpu if owner.fp32_precision in ("tf32", "bf16")]
    return [(owner, "fp32_precision", "ieee") for owner in reduced]


@contextmanager
def temporarily(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
