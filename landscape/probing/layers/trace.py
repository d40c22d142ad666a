"""Find a model's layers, and the order in which its parameters act, by watching one pass."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from landscape.probing.placement.vectors import Vector
from landscape.probing.tensors.copies import tensors_in
from landscape.torch_internals import FORWARD_HOOKS

_TEMPLATE_ONLY = re.compile(r"new(_\w+)?|\w+_like")  # weight.new_zeros(3), zeros_like(weight)
_TEMPLATE_SECOND = re.compile(r"to|(type|view|reshape|expand)_as")  # x.type_as(weight)


@dataclass(frozen=True)
class Layer:
    """A called module, other than a normaliser, that owns a weight of two or more dimensions."""

    weights: tuple[str, ...]
    earlier: tuple[str, ...]
    """The parameters that act before its weights first do."""
    tied: bool
    """Whether another module uses one of its weights too."""


def root_name(modules: Mapping[str, nn.Module]) -> str:
    """What the model itself is called where it is a layer."""
    return "(model)" if "model" in modules else "model"


class Trace(TorchFunctionMode):
    """Records which module uses each parameter, in order of first use.

    For ordinary modules that is the order of first call. It also places a parameter that a
    container holds itself, such as a position embedding, where it really acts.
    """

    def __init__(self, modules: Mapping[str, nn.Module], params: Vector) -> None:
        super().__init__()
        # A parametrisation only computes its owner's weight.
        self._modules = {n: m for n, m in modules.items() if "parametrizations" not in n.split(".")}
        self._params = params
        self._names = {id(tensor): name for name, tensor in params.items()}
        self._stack: list[str] = []
        self._uses: dict[tuple[str, str | None], None] = {}  # (parameter, module), in order
        self._outermost_calls: list[str] = []
        self._tapped = False

    @property
    def is_one_plain_call(self) -> bool:
        """Whether the loss called the model once, without hooks, on an input with no gradient."""
        return self._outermost_calls == [""] and not self._tapped

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for name, module in self._modules.items():
                enter = module.register_forward_pre_hook(partial(self._enter, name), prepend=True)
                hooks.enter_context(enter)
                hooks.enter_context(module.register_forward_hook(self._leave, always_call=True))
            with self:
                yield

    def so_far(self) -> "Trace":
        other = copy.copy(self)
        other._uses, other._outermost_calls = dict(self._uses), list(self._outermost_calls)
        return other

    def layers(self, is_normaliser: Callable[[nn.Module], bool]) -> dict[str, Layer]:
        """Call while the traced parameters are still in the model."""
        users = defaultdict(list)
        for name, user in self._uses:
            if user is not None:
                users[name].append(user)
        # Use outside any module, as by a weight penalty, places only what no module uses.
        uses = [(name, user) for name, user in self._uses if user is not None or not users[name]]
        weights = defaultdict(list)
        first_use: dict[str, int] = {}
        for index, (name, user) in enumerate(uses):
            if user is not None and self._is_weight_of(user, name, users[name]):
                weights[user].append(name)
                first_use.setdefault(user, index)
        layers = {}
        for user, names in weights.items():
            if not is_normaliser(self._modules[user]):
                earlier = dict.fromkeys(n for n, other in uses[: first_use[user]] if other != user)
                tied = any(len(users[name]) > 1 for name in names)
                layers[user or root_name(self._modules)] = Layer(tuple(names), tuple(earlier), tied)
        return layers

    def _is_weight_of(self, user: str, name: str, users: list[str]) -> bool:
        """Its own matrices count, and those of children that it uses without calling them."""
        module, tensor = self._modules[user], self._params[name]
        if tensor.ndim < 2:
            return False
        others = [self._modules[other] for other in users if other != user]
        holders = (child for child in module.modules() if child not in others)
        return any(tensor is held for child in holders for held in child.parameters(recurse=False))

    def _enter(self, name: str, module: nn.Module, inputs: Any) -> None:
        if not self._stack:
            self._outermost_calls.append(name)
            self._tapped |= not inputs or any(part.requires_grad for part in tensors_in(inputs))
        self._tapped |= sum(len(vars(module)[kind]) for kind in FORWARD_HOOKS) > 2  # ours
        self._stack.append(name)

    def _leave(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self._stack.pop()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        # Reading a shape or a type is no use.
        if isinstance(result, Tensor) or next(tensors_in(result), None) is not None:
            for tensor in tensors_in(_values_read(function, args, kwargs)):
                if (name := self._names.get(id(tensor))) is not None:
                    self._uses[name, self._stack[-1] if self._stack else None] = None
        return result


def _values_read(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The arguments, less one that only lends its type, device or shape."""
    name = getattr(function, "__name__", "")
    if _TEMPLATE_ONLY.fullmatch(name):
        return args[1:], kwargs
    return args[:1] if _TEMPLATE_SECOND.fullmatch(name) else (args, kwargs)
