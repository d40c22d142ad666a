"""Find what a loss function or a hook can reach by itself."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from torch import Tensor, nn

_DEPTH = 5
LONGEST_CONTAINER = 100  # longer ones hold data
_LIBRARIES = sys.stdlib_module_names - {"types", "argparse"} | {"torch", "numpy", "landscape"}


def reachable_from(*roots: Any, apart_from: Sequence[Any] = ()) -> list[Any]:
    """All that the roots refer to, through closures, globals, attributes and small containers."""
    seen = {id(root): root for root in roots}
    frontier, skipped = list(roots), set(map(id, apart_from))
    for depth in range(_DEPTH - 1):
        held = {id(part): part for value in frontier for part in _held_by(value, depth == 0)}
        held = {key: part for key, part in held.items() if key not in skipped}
        frontier = [part for key, part in held.items() if key not in seen]
        seen |= held
    return list(seen.values())


def _held_by(value: Any, is_root: bool) -> list[Any]:
    if isinstance(value, nn.Module | Tensor | ModuleType | type):
        return []
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return list(items) if len(value) <= LONGEST_CONTAINER else []
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if inspect.isbuiltin(value):  # such as a list's `append`
        return [value.__self__]
    if inspect.ismethod(value):
        return [value.__self__, value.__func__]
    if inspect.isfunction(value):
        value = inspect.unwrap(value)  # from under torch.compile, autocast and the like
    if not is_root and is_from_a_library(value):
        return []
    if inspect.isfunction(value):
        return list(named_by(value))
    return [type(value).__call__, *getattr(value, "__dict__", {}).values()]


def is_from_a_library(value: Any) -> bool:
    """Whether a function, or an object's class, is from Python, torch, NumPy or landscape."""
    home = (value if inspect.isfunction(value) else type(value)).__module__
    return str(home).partition(".")[0] in _LIBRARIES


def named_by(function: FunctionType) -> Iterator[Any]:
    """The values of a function's defaults, globals and closure."""
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    yield from (function.__globals__.get(name) for name in names_in(function.__code__))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            yield cell.cell_contents


def names_in(code: CodeType) -> Iterator[str]:
    """The global and attribute names that some code uses, in its inner functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
