"""What a tracker watches: a model, its optimisers and its loss function."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.probing.randomness import GENERATORS

LossFunction = Callable[[Any, Any], Tensor]


class Subject:
    def __init__(
        self, model: nn.Module, optimizer: Optimizer | Sequence[Optimizer], loss_fn: LossFunction
    ) -> None:
        self.model: nn.Module = getattr(model, "_orig_mod", model)  # under torch.compile's wrapper
        self.optimizers = list(optimizer) if isinstance(optimizer, Sequence) else [optimizer]
        self.loss_fn = loss_fn
        _refuse_unsupported(self.model)
        self.learning_rates()

    def named_modules(self) -> dict[str, nn.Module]:
        return {_clean(name): module for name, module in self._uncompiled_modules()}

    def named_parameters(self) -> dict[str, nn.Parameter]:
        return {_clean(name): parameter for name, parameter in self.model.named_parameters()}

    def all_modules(self) -> list[nn.Module]:
        """The model's modules, and those that the loss function brings, such as a teacher."""
        others = [value for value in _referred_to_by(self.loss_fn) if isinstance(value, nn.Module)]
        modules = nn.ModuleList([self.model, *others]).modules()
        return [module for module in modules if not _is_opaque(module)][1:]

    def generators(self) -> list[Any]:
        """The random generators that the loss function refers to."""
        return [value for value in _referred_to_by(self.loss_fn) if isinstance(value, GENERATORS)]

    def learning_rates(self) -> dict[str, float]:
        """The rate, now, of each parameter that is trained; in the order of the groups."""
        names = {id(parameter): name for name, parameter in self.named_parameters().items()}
        rates = {}
        for group in (group for optimizer in self.optimizers for group in optimizer.param_groups):
            rate = math.nan if group.get("lr") is None else float(group["lr"])
            for parameter in (
                parameter for parameter in group["params"] if parameter.requires_grad
            ):
                if id(parameter) not in names:
                    raise ValueError(
                        f"the optimiser trains a parameter of shape {tuple(parameter.shape)} that "
                        "is not in the model; pass one module that holds all that is trained, "
                        "such as an nn.ModuleDict"
                    )
                if parameter.is_complex():
                    raise ValueError(f"{names[id(parameter)]} is complex, which is not supported")
                rates[names[id(parameter)]] = rate
        if not rates:
            raise ValueError("the optimiser trains none of the model's parameters")
        return rates

    def _uncompiled_modules(self) -> Iterator[tuple[str, nn.Module]]:
        return (pair for pair in self.model.named_modules() if not _is_opaque(pair[1]))


def _clean(name: str) -> str:
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def _is_opaque(module: nn.Module) -> bool:
    """Wrappers that keep their state elsewhere."""
    return "_orig_mod" in module._modules or isinstance(module, torch.jit.ScriptModule)


def _referred_to_by(function: Any) -> list[Any]:
    """The objects that a callable holds or names directly."""
    if isinstance(function, partial):
        return [*function.args, *function.keywords.values(), *_referred_to_by(function.func)]
    if inspect.ismethod(function):
        return _referred_to_by(function.__self__) + _referred_to_by(function.__func__)
    if not inspect.isfunction(function):
        return [function, *getattr(function, "__dict__", {}).values()]
    function = inspect.unwrap(function)
    names = inspect.getclosurevars(function)
    return [*names.nonlocals.values(), *names.globals.values(), *(function.__defaults__ or ())]


def _refuse_unsupported(model: nn.Module) -> None:
    distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    wrappers = (nn.parallel.DistributedDataParallel, nn.DataParallel)
    if (distributed and torch.distributed.get_world_size() > 1) or any(
        isinstance(module, wrappers) for module in model.modules()
    ):
        raise ValueError(
            "multi-process and data-parallel training (DDP, DataParallel) is not supported: each "
            "replica sees only its share of the batch. Measure a run on one device"
        )
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise ValueError("a TorchScript module hides its state; pass the model before scripting")
