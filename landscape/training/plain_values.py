"""Python values as lists of numbers, texts and tensors, which load with `weights_only=True`."""

import copy
import hashlib
import inspect
import operator
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from enum import Enum
from numbers import Number
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from landscape.probing.tensors.randomness import GENERATORS, set_state, state_of

Plain = Any
"""A constant, or a list of the value's kind and its parts."""

_CONSTANTS = (bool, int, float, str, type(None))
_SEQUENCES = (list, tuple, deque, set, frozenset)
_KNOWN_TYPES = {
    kind.__name__: kind for kind in (*_SEQUENCES, dict, OrderedDict, Counter, torch.Size)
}


class CannotRebuild(Exception):
    """The value was not of a kind that can be stored."""


@dataclass(frozen=True)
class Converter:
    """Turns values into what a checkpoint can hold, and back."""

    attributes_of: Callable[[Any], dict[str, Any] | None]
    """None for an object that is not to be looked into."""
    stored_elsewhere: set[int]
    """The ids of the model's modules and its optimiser."""
    device: torch.device

    def plain(self, value: Any, within: tuple[int, ...] = ()) -> Plain:
        """Of what cannot be rebuilt, it gives only enough to tell that the value has changed."""
        if type(value) in _CONSTANTS:
            return value
        if id(value) in within or id(value) in self.stored_elsewhere or type(value) is nn.Parameter:
            return ["other", "reference"]

        def parts(values: Any) -> list[Plain]:
            return [self.plain(part, (*within, id(value))) for part in values]

        kind = "dict" if type(value) is MappingProxyType else type(value).__name__
        if isinstance(value, Tensor):
            return ["tensor", value.detach().cpu(), value.is_cpu]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return ["numpy", torch.from_numpy(np.array(value)), isinstance(value, np.generic)]
        if isinstance(value, GENERATORS):
            return ["random", kind, *parts([state_of(value)])]
        if has_state_dict(value):
            return ["state_dict", *parts([dict(value.state_dict())])]
        if isinstance(value, Mapping):
            return ["mapping", kind, parts(value), parts(value.values())]
        if isinstance(value, _SEQUENCES):
            ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return ["sequence", kind, parts(ordered), getattr(value, "maxlen", None)]
        if (attributes := self.attributes_of(value)) is not None:
            return ["object", kind, list(attributes), parts(attributes.values())]
        return ["other", kind, *parts(_signs_of_change(value))]

    def rebuilt(self, plain: Plain, present: Any, in_place: bool = False) -> Any:
        """`present` is what a new run has in the value's place, and lends its type and objects."""
        match plain:
            case ["tensor", tensor, is_cpu]:
                if in_place and isinstance(present, Tensor):
                    present.data = tensor.to(present.device, copy=True)
                    return present
                return tensor.to("cpu" if is_cpu else self.device, copy=True)
            case ["numpy", tensor, is_scalar]:
                if in_place and isinstance(present, np.ndarray):
                    present[...] = tensor.numpy()
                    return present
                return tensor.numpy()[()] if is_scalar else tensor.numpy().copy()
            case ["random", kind, state] if type(present).__name__ == kind:
                set_state(present, self.rebuilt(state, None))
                return present
            case ["state_dict", state] if has_state_dict(present):
                present.load_state_dict(self.rebuilt(state, present.state_dict()))
                return present
            case ["mapping", kind, keys, values]:
                old = present if isinstance(present, Mapping) else {}
                keys = [self.rebuilt(key, None) for key in keys]
                pairs = {k: self.rebuilt(v, old.get(k)) for k, v in zip(keys, values, strict=True)}
                return _filled(kind, pairs, present, in_place)
            case ["sequence", kind, parts, longest]:
                olds = iter(present if isinstance(present, _SEQUENCES) else ())
                items = [self.rebuilt(part, next(olds, None)) for part in parts]
                if kind == "deque" and not in_place:
                    return deque(items, longest)
                return _filled(kind, items, present, in_place)
            case ["object", kind, names, parts] if type(present).__name__ == kind:
                old = self.attributes_of(present) or {}
                for name, part in zip(names, parts, strict=True):
                    if digest(self.plain(old.get(name))) != digest(part):
                        assign(present, name, self.rebuilt(part, old.get(name)))
                return present
            case list() if digest(self.plain(present)) == digest(plain):
                return present
            case list():
                raise CannotRebuild
        return plain


def has_state_dict(value: Any) -> bool:
    """Whether the value saves and loads its own state."""
    methods = (getattr(type(value), name, None) for name in ("state_dict", "load_state_dict"))
    return all(map(callable, methods))


def assign(owner: Any, name: str, value: Any) -> None:
    """Past any `__setattr__` of the owner's. `<x>` is the variable x of a function's closure."""
    if name.startswith("<"):
        owner.__closure__[owner.__code__.co_freevars.index(name[1:-1])].cell_contents = value
    else:
        (type if isinstance(owner, type) else object).__setattr__(owner, name, value)


def digest(plain: Plain) -> str:
    """A hash of a plain value, to tell whether it has changed."""
    hasher = hashlib.sha256()
    pending = [plain]
    while pending:
        if isinstance(part := pending.pop(), list):
            pending += [*part, len(part)]
        elif isinstance(part, Tensor):
            hasher.update(part.to_dense().contiguous().flatten().view(torch.uint8).numpy().data)
            pending.append(f"{part.shape} {part.dtype}")
        else:
            hasher.update(f"{part!r},".encode(errors="replace"))
    return hasher.hexdigest()


def _filled(kind: str, contents: Any, present: Any, in_place: bool) -> Any:
    is_alike = type(present).__name__ == kind
    if is_alike and isinstance(present, list | deque | set | MutableMapping):
        container: Any = present if in_place else copy.copy(present)
        container.clear()
        (container.extend if isinstance(present, list | deque) else container.update)(contents)
        return container
    if is_alike and hasattr(present, "_make"):  # a named tuple
        return present._make(contents)
    if kind not in _KNOWN_TYPES:
        raise CannotRebuild
    return _KNOWN_TYPES[kind](contents)


def _signs_of_change(value: Any) -> list[Any]:
    if inspect.isgenerator(value):
        return [inspect.getgeneratorstate(value), inspect.getgeneratorlocals(value)]
    text = repr(value) if isinstance(value, Iterator | Enum | Number | bytes | torch.dtype) else ""
    remaining = operator.length_hint(value) if isinstance(value, Iterator) else 0
    return [text.partition(" at 0x")[0], remaining]
