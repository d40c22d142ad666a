"""Run the user's own optimisers, with their attributes and hooks, and leave no trace.

A copy of an optimiser would lose both, and its hooks would still refer to the real model. So the
real objects run, while every tensor that they touch is exchanged for a copy.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from operator import is_
from types import ModuleType
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from landscape.probing.replay.references import names_in, reachable_from
from landscape.probing.replay.snapshot import disposable_buffers
from landscape.probing.replay.state import can_be_swapped, contents_of, fill
from landscape.probing.tensors.copies import copy_if_possible, tensors_in
from landscape.probing.tensors.dtypes import UNWIDENED
from landscape.torch_internals import tree_map_only


class OnCopies(TorchFunctionMode):
    """Every operation gets a copy in place of each tensor that was made outside this mode."""

    def __init__(self) -> None:
        super().__init__()
        self.copies = WeakTensorKeyDictionary()
        """By the original. None for a tensor that needs no copy."""
        self._is_paused = False

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if self._is_paused:
            return function(*args, **(kwargs or {}))
        is_property = getattr(function, "__name__", "") == "__get__" and args[0] not in self.copies
        if is_property and not isinstance(value := function(*args), Tensor):
            return value  # a glance at frozen weights need not copy them
        args, kwargs = tree_map_only(Tensor, self.copy_of, (args, kwargs or {}))
        result = function(*args, **kwargs)
        self.adopt(result)
        return result

    def copy_of(self, tensor: Tensor) -> Tensor:
        """What stands in for this tensor."""
        if tensor not in self.copies:
            self.copies[tensor] = made = tensor.detach().clone()
            self.adopt(made.requires_grad_(tensor.requires_grad))
        return tensor if (found := self.copies[tensor]) is None else found

    def adopt(self, value: Any) -> None:
        """Use the tensors in `value` as they are."""
        for tensor in tensors_in(value):
            self.copies.setdefault(tensor, None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A block in which tensors are themselves."""
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False


@contextmanager
def sandboxed(optimizers: Sequence[Any], tensors: OnCopies) -> Iterator[None]:
    """A block in which each optimiser holds a copy of its state. Afterwards, what its hooks and
    attributes refer to is put back, such as a scheduler, a counter or a model of averaged weights.
    """
    reached = reachable_from(*optimizers, *(v for each in optimizers for v in vars(each).values()))
    owners = {id(each): each for each in reached if isinstance(each, Optimizer)}
    owners |= {id(each): each for each in optimizers}
    parameters = [p for each in owners.values() for g in each.param_groups for p in g["params"]]
    hooks = [each for each in reached if callable(each) or isinstance(each, nn.Parameter)]
    shared = {id(each): each for each in (*owners.values(), *parameters, *hooks)}
    memo = dict(shared)
    with ExitStack() as stack:
        for each in reached:
            if isinstance(each, nn.Module):
                stack.enter_context(disposable_buffers(each))
            elif id(each) not in owners:
                for undo in _undoings(each):
                    stack.callback(undo)
        for each in owners.values():
            state = {k: copy_if_possible(v, memo, UNWIDENED) for k, v in vars(each).items()}
            stack.callback(object.__setattr__, each, "__dict__", vars(each))
            object.__setattr__(each, "__dict__", state)
        tensors.adopt([v for k, v in memo.items() if k not in shared and isinstance(v, Tensor)])
        with tensors:
            yield


def _undoings(holder: Any) -> Iterator[Callable[[], Any]]:
    """Each makes a part of the holder refer again to what it refers to now."""
    if inspect.isfunction(holder):
        names = set(names_in(holder.__code__)) & holder.__globals__.keys()
        yield partial(holder.__globals__.update, {name: holder.__globals__[name] for name in names})
        for cell in holder.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                yield partial(setattr, cell, "cell_contents", cell.cell_contents)
    elif can_be_swapped(holder) and not isinstance(holder, Tensor | ModuleType):
        yield partial(_refill, holder, contents_of(holder))


def _refill(holder: Any, before: dict[Any, Any]) -> None:
    now = contents_of(holder)
    if len(now) != len(before) or not all(map(is_, now.values(), before.values())):
        fill(holder, before)
