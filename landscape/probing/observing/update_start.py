"""The moment at which an optimiser has its gradient and its settings, and has changed nothing."""

from collections.abc import Callable
from typing import Any

from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle


def after_first_closure(optimizer: Optimizer, note: Callable[[], object]) -> RemovableHandle:
    """In each `optimizer.step(closure)`, call `note` when the closure first returns.

    A step's pre-hook runs before the closure, which may still set the learning rate.
    """

    def noting(closure: Callable[..., Any]) -> Callable[..., Any]:
        notes = [note]

        def noting_closure(*args: Any, **kwargs: Any) -> Any:
            loss = closure(*args, **kwargs)
            if notes:
                notes.pop()()
            return loss

        return noting_closure

    def wrap(_: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if callable(kwargs.get("closure")):
            return args, kwargs | {"closure": noting(kwargs["closure"])}
        if len(args) > 1 and callable(args[1]):  # the first is the optimiser
            return (args[0], noting(args[1]), *args[2:]), kwargs
        return None

    return optimizer.register_step_pre_hook(wrap)
