"""A model's state at one moment, which can be evaluated again and again without changing."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from landscape.probing.precision import widened

_BOOKKEEPING = frozenset(vars(nn.Module()))  # hooks, children, parameters, buffers and the mode
_CONSTANTS = (bool, int, float, str, type(None), torch.dtype, torch.device)


class FrozenModules:
    """The buffers, modes and other attributes that some modules have now.

    Inside `standing_in`, each module's `__dict__` is a disposable copy. The live ones are set
    aside whole, so nothing that a forward pass does can reach them. The modules themselves stay
    the same objects, so hooks and closures that refer to them keep working.
    """

    def __init__(self, modules: Sequence[nn.Module], values: Mapping[int, Tensor]) -> None:
        """`values` maps each live parameter's id to a copy of its value."""
        self._modules = modules
        self._identities = {id(module): module for module in modules}
        self._values = values
        self._states = _copies([vars(module) for module in modules], self._identities | {**values})

    @property
    def modes(self) -> list[bool]:
        return [state["training"] for state in self._states]

    def in_modes(self, modes: Sequence[bool]) -> "FrozenModules":
        other = copy.copy(self)
        pairs = zip(self._states, modes, strict=True)
        other._states = [state | {"training": mode} for state, mode in pairs]
        return other

    @contextmanager
    def standing_in(self, substitutes: Mapping[int, Tensor]) -> Iterator[None]:
        """Put the frozen state in place, with `substitutes` for the parameters of these ids."""
        values = {id(value): substitutes.get(key, value) for key, value in self._values.items()}
        states = _copies(self._states, self._identities | values)
        live = [vars(module) for module in self._modules]
        try:
            for module, state in zip(self._modules, states, strict=True):
                object.__setattr__(module, "__dict__", state)
            yield
        finally:
            for module, state in zip(self._modules, live, strict=True):
                object.__setattr__(module, "__dict__", state)


def own_state(module: nn.Module) -> dict[str, Any]:
    """The attributes that a module has beyond those of every `nn.Module`."""
    return {key: value for key, value in vars(module).items() if key not in _BOOKKEEPING}


def is_constant(value: Any) -> bool:
    return type(value) in _CONSTANTS or (type(value) is tuple and all(map(is_constant, value)))


def copy_of(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy whose tensors are detached, and at least float32."""
    with _WidenedCopies():
        return copy.deepcopy(value, memo)


class _WidenedCopies(TorchFunctionMode):
    """torch's deep copy refuses a tensor with a graph, and copies all that a view is cut from."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is Tensor.__deepcopy__:
            return widened(args[0]).requires_grad_(args[0].requires_grad)
        return function(*args, **(kwargs or {}))


def _copies(states: list[dict[str, Any]], memo: dict[int, Any]) -> list[dict[str, Any]]:
    def tensor_copy(tensor: Tensor | None) -> Tensor | None:
        if tensor is not None and id(tensor) not in memo:
            memo[id(tensor)] = widened(tensor)
        return memo.get(id(tensor))

    copies = []
    for state in states:
        duplicate = dict(state)
        for key in ("_parameters", "_buffers"):
            duplicate[key] = {name: tensor_copy(tensor) for name, tensor in state[key].items()}
        for key in state.keys() - _BOOKKEEPING:
            if not is_constant(state[key]):
                duplicate[key] = _attribute_copy(state[key], memo)
        copies.append(duplicate)
    return copies


def _attribute_copy(value: Any, memo: dict[int, Any]) -> Any:
    known = len(memo)
    try:
        return copy_of(value, memo)
    except TypeError:  # it holds a lock, an open file or the like, so it stays shared
        for half_copied in list(memo)[known:]:
            del memo[half_copied]
        return value
