"""What the layout of a batch says about its examples."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

Array = Tensor | np.ndarray


def examples_in(batch: Any, model: nn.Module) -> int | None:
    """The length of the first axis of the batch's tensors, unless it may be something else."""
    if any(getattr(module, "batch_first", True) is False for module in model.modules()):
        return None
    lengths = {shape[0] for shape in shapes_in(batch) if shape}
    fields = [batch] if isinstance(batch, Array) else _parts(batch)
    has_only_lists = all(isinstance(field, list | tuple) for field in fields)  # as of images
    return lengths.pop() if len(lengths) == 1 and not has_only_lists else None


def shapes_in(value: Any) -> Iterator[tuple[int, ...]]:
    """The shape of each tensor."""
    if isinstance(value, Array):
        yield tuple(value.shape)
    for part in _parts(value):
        yield from shapes_in(part)


def list_lengths(batch: Any) -> set[int]:
    """The lengths of the lists that may hold one entry for each example."""
    parts = _parts(batch)
    kinds = {(type(part), getattr(part, "ndim", 0), getattr(part, "dtype", 0)) for part in parts}
    lists = [*parts, batch] if len(kinds) == 1 else parts
    return {len(each) for each in lists if isinstance(each, list | tuple)}


def _parts(value: Any) -> list[Any]:
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []
