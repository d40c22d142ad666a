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
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_CONSTANTS = (bool, int, float, str, type(None), torch.dtype, torch.device)


class FrozenModules:
    """The parameters, buffers, modes and other attributes that some modules have now.

    Inside `standing_in`, each module's `__dict__` is a disposable copy. The live ones are set
    aside whole, so nothing that a forward pass does can reach them. The modules themselves stay
    the same objects, so hooks and closures that refer to them keep working.
    """

    def __init__(self, modules: Sequence[nn.Module], uncopied: Sequence[Any] = ()) -> None:
        self._modules = modules
        self._uncopied = {id(part): part for part in (*modules, *uncopied)}
        self._variable_keys = [variable_keys(module) for module in modules]
        live = {id(p): p for m in modules for p in m._parameters.values() if p is not None}
        self.parameters = {key: stand_in(parameter, parameter) for key, parameter in live.items()}
        """Each parameter's copy, by the id of the live one."""
        self._states = self._copies([vars(module) for module in modules], self.parameters)

    @property
    def modes(self) -> list[bool]:
        return [state["training"] for state in self._states]

    def in_modes(self, modes: Mapping[nn.Module, bool]) -> "FrozenModules":
        other = copy.copy(self)
        other._states = [
            state | {"training": modes.get(module, state["training"])}
            for module, state in zip(self._modules, self._states, strict=True)
        ]
        return other

    def modes_by_module(self) -> dict[nn.Module, bool]:
        return dict(zip(self._modules, self.modes, strict=True))

    @contextmanager
    def standing_in(self, substitutes: Mapping[int, Tensor]) -> Iterator[None]:
        """Put the frozen state in place, with `substitutes` for the parameters of these ids.

        Substitutes that are being differentiated go in as they are. All others are copied, since
        a forward pass may change a parameter, as a momentum encoder's does.
        """
        parameters = {}
        for key, frozen in self.parameters.items():
            given = substitutes.get(key)
            if given is None or not given.requires_grad:
                given = stand_in(frozen if given is None else given, frozen)
            parameters[id(frozen)] = given
        states = self._copies(self._states, parameters)
        outside = [vars(module) for module in self._modules]
        try:
            for module, state, present in zip(self._modules, states, outside, strict=True):
                for kind in _HOOKS:
                    state[kind] = present[kind].copy()
                object.__setattr__(module, "__dict__", state)
            yield
        finally:
            for module, state in zip(self._modules, outside, strict=True):
                object.__setattr__(module, "__dict__", state)

    def _copies(
        self, states: list[dict[str, Any]], parameters: Mapping[int, Tensor]
    ) -> list[dict[str, Any]]:
        memo: dict[int, Any] = self._uncopied | {**parameters}

        def tensor_copy(tensor: Tensor | None) -> Tensor | None:
            if tensor is not None and id(tensor) not in memo:
                memo[id(tensor)] = widened(tensor)
            return memo.get(id(tensor))

        copies = []
        for state, keys in zip(states, self._variable_keys, strict=True):
            duplicate = state | {key: _attribute_copy(state[key], memo) for key in keys}
            for key in ("_parameters", "_buffers"):
                duplicate[key] = {name: tensor_copy(tensor) for name, tensor in state[key].items()}
            duplicate["_modules"] = state["_modules"].copy()
            copies.append(duplicate)
        return copies


def stand_in(value: Tensor, parameter: Tensor) -> Tensor:
    """A copy of `value` that a loss function cannot tell from `parameter`."""
    twin = nn.Parameter(widened(value), parameter.requires_grad)
    vars(twin).update(vars(parameter))
    return twin


def variable_keys(module: nn.Module) -> list[str]:
    """The attributes, beyond those of every `nn.Module`, that could be changed in place."""
    state = vars(module)
    return [key for key in state.keys() - _BOOKKEEPING if not _is_constant(state[key])]


def copy_of(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy whose tensors are detached, and at least float32."""
    with _WidenedCopies():
        return copy.deepcopy(value, memo)


class _WidenedCopies(TorchFunctionMode):
    """torch's deep copy refuses a tensor with a graph, and copies all that a view is cut from."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not Tensor.__deepcopy__:
            return function(*args, **(kwargs or {}))
        tensor = args[0]
        # A copy would silently cut its gradient. Left live, it is refused if the loss uses it.
        if tensor.requires_grad and isinstance(tensor._base, nn.Parameter):
            return tensor
        return widened(tensor).requires_grad_(tensor.requires_grad)


def _is_constant(value: Any) -> bool:
    return type(value) in _CONSTANTS or (type(value) is tuple and all(map(_is_constant, value)))


def _attribute_copy(value: Any, memo: dict[int, Any]) -> Any:
    known = len(memo)
    try:
        return copy_of(value, memo)
    except Exception:  # it holds a lock, an open file or the like, so it stays shared
        for half_copied in list(memo)[known:]:
            del memo[half_copied]
        return value
