"""Keep what the real step left in the loss function's variables, such as its logits for logging."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from landscape.probing.replay.references import LONGEST_CONTAINER, is_from_a_library, names_in


@contextmanager
def variables_restored(reached: Sequence[Any]) -> Iterator[None]:
    """Afterwards, each variable that held tensors, an array or a float holds the same again."""
    undo = [put_back for holder in reached for put_back in _put_backs(holder)]
    try:
        yield
    finally:
        for put_back in undo:
            put_back()


def _put_backs(holder: Any) -> Iterator[Callable[[], None]]:
    if inspect.isfunction(holder) and not is_from_a_library(holder):
        yield from _in_dict(holder.__globals__, list(names_in(holder.__code__)))
        for cell in holder.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                if _is_result(cell.cell_contents):
                    yield partial(setattr, cell, "cell_contents", cell.cell_contents)
    elif isinstance(holder, dict):
        yield from _in_dict(holder, list(holder) if len(holder) <= LONGEST_CONTAINER else [])
    elif not isinstance(holder, nn.Module | Tensor | type) and not is_from_a_library(holder):
        attributes = getattr(holder, "__dict__", {})
        yield from _in_dict(attributes, list(attributes))


def _in_dict(variables: dict[Any, Any], keys: list[Any]) -> Iterator[Callable[[], None]]:
    def put_back(key: Any, value: Any) -> None:
        if variables.get(key) is not value:
            variables[key] = value

    return (partial(put_back, k, variables[k]) for k in keys if _is_result(variables.get(k)))


def _is_result(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_result, value))
    return isinstance(value, Tensor | np.ndarray | float)
