"""Run this thread's passes without `torch.compile` and without re-entrant checkpoints.

torch has no switch for either that stays within a thread. So these are the only two of its globals
that are replaced, and other threads see through both replacements to the originals.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils.checkpoint

from landscape.probing.tensors.scopes import ProcessWide


class _Thread(threading.local):
    is_eager = False


_thread = _Thread()


def is_eager() -> bool:
    """Whether this thread is inside `eagerly`, as it is in every probe."""
    return _thread.is_eager


@contextmanager
def eagerly() -> Iterator[None]:
    """A block without compilation and without re-entrant checkpoints."""
    before, _thread.is_eager = _thread.is_eager, True
    try:
        # A GPU's backward pass would otherwise run in a thread of its own.
        with _replacements, torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        _thread.is_eager = before


class _ByThread:
    def __init__(self, original: Any, when_eager: Any) -> None:
        self._original, self._when_eager = original, when_eager

    def __getattr__(self, name: str) -> Any:
        return getattr(self._when_eager if _thread.is_eager else self._original, name)


@ProcessWide
@contextmanager
def _replacements() -> Iterator[None]:
    from torch._dynamo import eval_frame  # slow to import

    checkpoints = SimpleNamespace(apply=_checkpoint_without_reentry)
    with (
        _by_thread(eval_frame, "_stance", eval_frame.DynamoStance("force_eager")),
        _by_thread(torch.utils.checkpoint, "CheckpointFunction", checkpoints),
    ):
        yield


@contextmanager
def _by_thread(module: Any, name: str, when_eager: Any) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, replacement := _ByThread(original, when_eager))
    try:
        yield
    finally:
        if getattr(module, name) is replacement:  # unless another thread has set its own
            setattr(module, name, original)


def _checkpoint_without_reentry(function: Any, preserve_rng_state: bool, *arguments: Any) -> Any:
    """Re-entrant checkpoints work only with `.backward()`, which would write to `.grad`."""
    return torch.utils.checkpoint.checkpoint(
        function, *arguments, use_reentrant=False, preserve_rng_state=preserve_rng_state
    )
