"""Save and restore random generators."""

import copy
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


class RandomState:
    """The state, now, of the global generators of torch, NumPy and Python, and of `others`."""

    def __init__(self, others: Sequence[Any] = ()) -> None:
        self._others = others
        self._generators: list[Any] = [
            torch.default_generator,
            *_cuda_generators(),
            np.random,
            random,
            *others,
        ]
        self._states = [state_of(generator) for generator in self._generators]

    def current(self) -> "RandomState":
        """The same generators as they are now."""
        return RandomState(self._others)

    def portable(self) -> list[Any]:
        """The states, for `like` in another process. Its own GPU stands for this one's."""
        return self._with_own_gpu_first(self._states)

    def like(self, portable: list[Any]) -> "RandomState":
        other = copy.copy(self)
        other._states = self._with_own_gpu_first(portable)
        return other

    def _with_own_gpu_first(self, states: list[Any]) -> list[Any]:
        swapped = list(states)
        if torch.cuda.is_initialized():
            own = 1 + torch.cuda.current_device()
            swapped[1], swapped[own] = states[own], states[1]
        return swapped

    def restore(self) -> None:
        for generator, state in zip(self._generators, self._states, strict=True):
            set_state(generator, state)

    def moved_since(self, earlier: "RandomState") -> set[int]:
        """Which generators have drawn since `earlier`."""
        pairs = enumerate(zip(self._states, earlier._states, strict=False))
        return {index for index, (now, then) in pairs if not _equal(now, then)}

    @contextmanager
    def replayed(self) -> Iterator[None]:
        """Draw as from this state, then put every generator back where it was."""
        outside = self.current()
        self.restore()
        try:
            yield
        finally:
            outside.restore()


def seed_all(seed: int) -> None:
    """Seed the global generators that a `RandomState` saves, and no other."""
    for generator in (torch.default_generator, *_cuda_generators()):
        generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


def _cuda_generators() -> Sequence[torch.Generator]:
    return torch.cuda.default_generators if torch.cuda.is_initialized() else ()


def state_of(generator: Any) -> Any:
    """The state of a generator of torch, NumPy or Python."""
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    """The inverse of `state_of`."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(state, tuple) and isinstance(state[1], np.ndarray):
        generator.set_state((state[0], state[1].tolist(), *state[2:]))  # 10 times quicker
    elif hasattr(generator, "setstate"):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor | np.ndarray):
        return bool((a == b).all())
    if isinstance(a, dict):
        return all(_equal(a[key], b[key]) for key in a)
    if isinstance(a, tuple) and isinstance(a[0], str):  # NumPy's legacy state holds an array
        return all(map(_equal, a, b))
    return a == b
