"""Watch the modules of a forward pass."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import nn

Before = Callable[[str, nn.Module, tuple[Any, ...]], None]
"""Gets a module's name, the module, and its positional arguments followed by its keyword ones."""
After = Callable[[str, nn.Module, Any], None]
"""Gets a module's name, the module, and its output."""


@contextmanager
def hooked(
    modules: Mapping[str, nn.Module], before: Before | None = None, after: After | None = None
) -> Iterator[None]:
    """A block in which `before` and `after` see each call of the modules."""

    def enter(before: Before, name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        before(name, module, (*args, *kwargs.values()))

    def leave(after: After, name: str, module: nn.Module, args: Any, output: Any) -> None:
        after(name, module, output)

    with ExitStack() as hooks:
        for name, module in modules.items():
            if before:
                hook = partial(enter, before, name)
                hooks.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))
            if after:
                hooks.enter_context(module.register_forward_hook(partial(leave, after, name)))
        yield
