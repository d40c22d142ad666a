"""Undo what probes did to the user's variables, so that training finds them as the step left them.

Such state is not copied for each pass, as declared state is. If the loss depends on it, the loss
does not repeat, and is refused.
"""

import functools
import inspect
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from operator import is_
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from landscape.errors import InputError
from landscape.probing.replay.references import (
    LONGEST_CONTAINER,
    is_from_a_library,
    named_by,
    names_in,
    reachable_from,
)
from landscape.probing.replay.saved_step import Replay
from landscape.probing.replay.state import can_be_swapped, contents_of, fill
from landscape.torch_internals import version_of

Undo = Callable[[], None]

_LARGEST_SAVED = 2**16  # numbers; a larger tensor is data, and only watched
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))
_Cache = type(functools.cache(int))
_UNSET = object()


@contextmanager
def side_effects_undone(replay: Replay) -> Iterator[None]:
    """A block after which all that the loss and the model's code refer to holds the same again."""
    dependencies = replay.snapshot.dependencies
    kinds = dict.fromkeys(type(module) for module in dependencies.modules)
    classes = dict.fromkeys(base for kind in kinds for base in kind.__mro__ if _is_foreign(base))
    own = [kind for kind in classes if not _is_installed(kind)]
    members = [value for kind in own for value in _members(kind).values()]
    holders = [
        *dependencies.reached,
        *reachable_from(*members, apart_from=dependencies.shared),
        *replay.tracked.optimizers,
        *(part for part in dependencies.shared if isinstance(part, LRScheduler | Optimizer)),
        *(cache for kind in classes for cache in _caches_near(kind)),
    ]
    named = [pair for holder in holders for pair in _attributes_named_by(holder)]
    holders += reachable_from(
        *(vars(owner)[name] for owner, name in named), apart_from=dependencies.shared
    )
    undos = [undo for holder in {id(h): h for h in holders}.values() for undo in _undos(holder)]
    undos += [partial(_reset_attributes, kind, _members(kind)) for kind in own]
    undos += [partial(_reset_attributes, owner, {name: vars(owner)[name]}) for owner, name in named]
    try:
        yield
    finally:
        for undo in undos:
            undo()


def _undos(holder: Any) -> Iterator[Undo]:
    if isinstance(holder, _Cache):
        yield partial(_clear_if_filled, holder, holder.cache_info().misses)
    elif inspect.isfunction(holder):
        yield from () if is_from_a_library(holder) else _undos_of_function(holder)
    elif isinstance(holder, Tensor | np.ndarray):
        yield from _undos_of_numbers(holder)
    elif isinstance(holder, Optimizer):
        for group in holder.param_groups:
            yield from _undos_of_each([group, group.get("lr")])
    elif isinstance(holder, LRScheduler):
        yield partial(_refill, holder, contents_of(holder))
        yield from _undos_of_each(vars(holder).values())
        inner = (part for value in vars(holder).values() if type(value) is list for part in value)
        yield from _undos_of_each(part for part in inner if isinstance(part, LRScheduler))
    elif isinstance(holder, list | dict | set | deque) or _is_users_object(holder):
        yield partial(_refill, holder, contents := contents_of(holder))
        if isinstance(holder, dict) and LONGEST_CONTAINER < len(holder) <= _LARGEST_SAVED:
            yield from _undos_of_each(part for part in contents.values() if type(part) is list)


def _attributes_named_by(function: Any) -> Iterator[tuple[Any, str]]:
    """Those of the user's own modules and classes, as in `utils.losses`."""
    if inspect.isfunction(function) and not is_from_a_library(function):
        names = set(names_in(function.__code__))
        for owner in named_by(function):
            if isinstance(owner, ModuleType | type) and not _is_installed(owner):
                yield from ((owner, name) for name in names & vars(owner).keys())


def _undos_of_each(holders: Iterable[Any]) -> Iterator[Undo]:
    return (undo for holder in holders for undo in _undos(holder))


def _undos_of_function(function: Any) -> Iterator[Undo]:
    variables = function.__globals__
    names = (name for name in names_in(function.__code__) if name in variables)
    yield partial(variables.update, {name: variables[name] for name in names})
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            yield partial(setattr, cell, "cell_contents", cell.cell_contents)


def _undos_of_numbers(numbers: Any) -> Iterator[Undo]:
    if isinstance(numbers, np.ndarray):
        if numbers.size <= _LARGEST_SAVED and numbers.flags.writeable:
            yield partial(np.copyto, numbers, numbers.copy())
    elif (
        type(numbers) is Tensor
        and numbers.layout == torch.strided
        and not (numbers.is_inference() or numbers.is_meta)
    ):
        saved = numbers.detach().clone() if numbers.numel() <= _LARGEST_SAVED else None
        yield partial(_restore_tensor, numbers, version_of(numbers), saved)


def _restore_tensor(tensor: Tensor, version: int, saved: Tensor | None) -> None:
    if saved is not None:
        if not tensor.equal(saved):  # a change through `.data` leaves the version as it was
            tensor.data.copy_(saved)
    elif version_of(tensor) != version:
        raise InputError(
            f"loss_fn changes a tensor of shape {tuple(tensor.shape)} outside the model, so "
            "measuring has changed it too. Pass it in state=[...]"
        )


def _refill(holder: Any, before: dict[Any, Any]) -> None:
    now = contents_of(holder)
    if len(now) != len(before) or not all(map(is_, now.values(), before.values())):
        fill(holder, before)


def _clear_if_filled(cache: Any, misses: int) -> None:
    """An entry that a probe made may be of another type than training's, and cannot go alone."""
    if cache.cache_info().misses != misses:
        cache.cache_clear()


def _reset_attributes(owner: Any, before: dict[str, Any]) -> None:
    for name, value in before.items():
        if vars(owner).get(name, _UNSET) is not value:
            setattr(owner, name, value)


def _members(kind: type) -> dict[str, Any]:
    return {name: value for name, value in vars(kind).items() if not name.startswith("__")}


@functools.lru_cache(maxsize=256)
def _caches_near(kind: type) -> Sequence[Any]:
    """Those among the class's methods, and in its file."""
    values = [
        *vars(kind).values(),
        *getattr(sys.modules.get(kind.__module__), "__dict__", {}).values(),
    ]
    unwrapped = (v.__func__ if type(v) in (staticmethod, classmethod) else v for v in values)
    return [value for value in unwrapped if type(value) is _Cache]


def _is_foreign(kind: type) -> bool:
    return kind.__module__.partition(".")[0] not in ("torch", "landscape", "builtins")


def _is_installed(owner: type | ModuleType) -> bool:
    name = owner.__module__ if isinstance(owner, type) else owner.__name__
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    is_ours = name.partition(".")[0] in ("landscape", *sys.builtin_module_names)
    return is_ours or file.startswith(_INSTALLED) or "site-packages" in file


def _is_users_object(value: Any) -> bool:
    is_other = isinstance(value, nn.Module | ModuleType) or is_from_a_library(value)
    is_plain = type(value).__module__ in ("types", "argparse") or not _is_installed(type(value))
    return not is_other and is_plain and can_be_swapped(value)
