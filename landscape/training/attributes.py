"""What a user's code remembers outside the model's `state_dict`, such as a counter."""

import inspect
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.optim import Optimizer

from landscape.probing.tensors.copies import copy_if_possible
from landscape.probing.tensors.dtypes import UNWIDENED
from landscape.training.plain_values import CannotRebuild, Converter, assign, digest, has_state_dict

_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"training"}
_OF_EVERY_OPTIMIZER = ("state", "param_groups", "defaults", "_optimizer_")


class _Slot(NamedTuple):
    owner: Any
    name: str
    value: Any


class Attributes:
    """The attributes of some objects, and the globals, classes and closures of `own_modules`.

    Only what has changed since this was made is saved, so no constant, secret or data set is.
    """

    def __init__(
        self, roots: Mapping[str, Any], own_modules: Collection[str], device: torch.device
    ) -> None:
        self.own_modules = own_modules
        self._roots = {**roots, **_imported(own_modules)} if own_modules else {}
        attributes_of = partial(_attributes_of, own_modules=own_modules)
        self._converter = Converter(attributes_of, set(map(id, self._roots.values())), device)
        self._at_start = {
            path: (slot.value, digest(self._plain(slot))) for path, slot in self._slots().items()
        }

    def changed(self) -> dict[str, Any]:
        """By path: the value, and whether it is the same object as at the start."""
        found = {}
        for path, slot in self._slots().items():
            value, before = self._at_start.get(path, (None, None))
            if digest(plain := self._plain(slot)) != before:
                found[path] = [plain, slot.value is value]
        return found

    def restore(self, changed: Mapping[str, Any]) -> list[str]:
        """Returns the paths of those that cannot be put back."""
        slots, owners = self._slots(), dict(self._roots)
        owners |= {path: slot.value for path, slot in slots.items()}
        for path, (plain, in_place) in changed.items():
            parent, _, name = path.rpartition(".")
            if parent in owners and plain != ["holder"]:
                present = slots[path].value if path in slots else None
                with suppress(CannotRebuild, AttributeError):
                    value = self._converter.rebuilt(plain, present, in_place)
                    if value is not present or path not in slots:
                        assign(owners[parent], name, value)
        slots = self._slots()
        return [
            path
            for path, (plain, _) in changed.items()
            if path not in slots or digest(self._plain(slots[path])) != digest(plain)
        ]

    def _slots(self) -> dict[str, _Slot]:
        return _slots_of(self._roots, self.own_modules)

    def _plain(self, slot: _Slot) -> Any:
        is_holder = _attributes_of(slot.value, self.own_modules) is not None
        return ["holder"] if is_holder else self._converter.plain(slot.value)


@contextmanager
def disposable_globals(own_modules: Collection[str]) -> Iterator[None]:
    """What a trial run does to the globals of these modules is undone afterwards."""
    roots = _imported(own_modules)
    before = _slots_of(roots, own_modules)
    memo: dict[int, Any] = {}
    values = [s for s in before.values() if _attributes_of(s.value, own_modules) is None]
    for owner, name, value in values:
        if (copy := copy_if_possible(value, memo, UNWIDENED)) is not value:
            with suppress(AttributeError):
                assign(owner, name, copy)
    try:
        yield
    finally:
        for path, (owner, name, value) in _slots_of(roots, own_modules).items():
            if path in before and value is not before[path].value:
                assign(*before[path])
            elif path not in before and path.rpartition(".")[0] in before:
                with suppress(AttributeError):
                    delattr(owner, name)


def _imported(own_modules: Collection[str]) -> dict[str, ModuleType]:
    return {f"{name}.py": sys.modules[name] for name in own_modules if name in sys.modules}


def _slots_of(roots: Mapping[str, Any], own_modules: Collection[str]) -> dict[str, _Slot]:
    """By path, in breadth-first order."""
    slots, seen = {}, set(map(id, roots.values()))
    pending = [(path, root, _of_root(root)) for path, root in roots.items()]
    for path, owner, attributes in pending:
        for name, value in attributes.items():
            slots[f"{path}.{name}"] = _Slot(owner, name, value)
            if id(value) not in seen and (inner := _attributes_of(value, own_modules)) is not None:
                seen.add(id(value))
                pending.append((f"{path}.{name}", value, inner))
    return slots


def _of_root(root: Any) -> dict[str, Any]:
    if isinstance(root, nn.Parameter):
        return {"requires_grad": root.requires_grad}
    attributes = _without_dunders(root)
    if isinstance(root, Optimizer):
        return {k: v for k, v in attributes.items() if not k.startswith(_OF_EVERY_OPTIMIZER)}
    return {k: v for k, v in attributes.items() if k not in _OF_EVERY_MODULE}


def _attributes_of(value: Any, own_modules: Collection[str]) -> dict[str, Any] | None:
    """None unless the value is an object, a class or a function of the user's."""
    if isinstance(value, partial):
        return {"func": value.func, "keywords": value.keywords}
    if isinstance(value, staticmethod | classmethod):
        return {"__func__": value.__func__}
    is_definition = inspect.isfunction(value) or inspect.isclass(value)
    home = (value if is_definition else type(value)).__module__
    if home not in own_modules and not isinstance(value, SimpleNamespace | Namespace):
        return None
    if inspect.isfunction(value):
        found = {"__defaults__": value.__defaults__, "__kwdefaults__": value.__kwdefaults__}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                found[f"<{name}>"] = cell.cell_contents
        return found | _without_dunders(value)
    if not is_definition and (has_state_dict(value) or isinstance(value, Collection | Enum)):
        return None
    return _without_dunders(value)


def _without_dunders(value: Any) -> dict[str, Any]:
    slots = () if isinstance(value, type) else getattr(type(value), "__slots__", ())
    found = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    found |= getattr(value, "__dict__", {})
    return {name: part for name, part in found.items() if not name.startswith("__")}
