"""Whether a user's model feeds its normalisers noise in training, and none in eval mode."""

import copy
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from landscape.probing.layers.running_statistics import with_running_statistics
from landscape.probing.tensors.randomness import RandomState

# Whoever uses these expects the test score of `model.eval()`, with its variance shift.
_DROPPING = re.compile("drop|stochasticdepth", re.IGNORECASE)


@torch.no_grad()
def feeds_noise_to_statistics(model: nn.Module, inputs: Tensor) -> bool:
    """By trying a copy. Dropout and its relatives do not count as noise."""
    with suppress(Exception):  # then only the attribute `adds_noise` can tell
        if with_running_statistics(model.modules()):
            twin = copy.deepcopy(model)
            return _draws_before_a_normaliser(
                twin.train(), inputs
            ) and not _draws_before_a_normaliser(twin.eval(), inputs)
    return False


def _draws_before_a_normaliser(model: nn.Module, inputs: Tensor) -> bool:
    start, drawn = RandomState(), []
    for module in model.modules():
        module.training &= not _DROPPING.search(type(module).__name__)

    def note(module: nn.Module, arguments: Any) -> None:
        drawn.append(bool(start.current().moved_since(start)))

    hooks = [m.register_forward_pre_hook(note) for m in with_running_statistics(model.modules())]
    with start.replayed(), _WithoutDropout():
        model(inputs.clone())
    for hook in hooks:
        hook.remove()
    return any(drawn)


class _WithoutDropout(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        is_dropout = "dropout" in getattr(function, "__name__", "") and args
        return args[0] if is_dropout else function(*args, **(kwargs or {}))
