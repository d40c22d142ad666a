"""What a tracker watches: a model, its optimisers and its loss function."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing.references import reachable_from

LossFunction = Callable[[Any, Any], Tensor]


class Subject:
    def __init__(
        self, model: nn.Module, optimizer: Optimizer | Sequence[Optimizer], loss_fn: LossFunction
    ) -> None:
        self.model: nn.Module = getattr(model, "_orig_mod", model)  # under torch.compile's wrapper
        self.optimizers = list(optimizer) if isinstance(optimizer, Sequence) else [optimizer]
        self.loss_fn = loss_fn
        if not isinstance(self.model, nn.Module):
            raise InputError(f"model must be an nn.Module, not {type(model).__name__}")
        if not callable(loss_fn):
            raise InputError("loss_fn must be a function of the model and a batch")
        _refuse_unsupported(self.model)
        self.learning_rates()

    def named_modules(self) -> dict[str, nn.Module]:
        return {_clean(name): module for name, module in self._uncompiled_modules()}

    def named_parameters(self) -> dict[str, nn.Parameter]:
        return {_clean(name): parameter for name, parameter in self.model.named_parameters()}

    def modules_and_generators(self) -> tuple[list[nn.Module], list[Any]]:
        """The model's modules, then those that the loss function brings, such as a teacher's."""
        brought = reachable_from(self.loss_fn)
        others = [value for value in brought if isinstance(value, nn.Module)]
        modules = nn.ModuleList([self.model, *others]).modules()
        generators = [value for value in brought if not isinstance(value, nn.Module)]
        return [module for module in modules if not _is_opaque(module)][1:], generators

    def learning_rates(self) -> dict[str, float]:
        """The rate, now, of each parameter that is trained; in the order of the groups."""
        names = {id(parameter): name for name, parameter in self.named_parameters().items()}
        rates = {}
        for group in (group for optimizer in self.optimizers for group in optimizer.param_groups):
            rate = math.nan if group.get("lr") is None else float(group["lr"])
            for parameter in (p for p in group["params"] if p.requires_grad):
                if id(parameter) not in names:
                    raise InputError(
                        f"the optimiser trains a parameter of shape {tuple(parameter.shape)} that "
                        "is not in the model; pass one module that holds all that is trained, "
                        "such as an nn.ModuleDict"
                    )
                if parameter.is_complex():
                    raise InputError(f"{names[id(parameter)]} is complex, which is not supported")
                rates[names[id(parameter)]] = rate
        if not rates:
            raise InputError("the optimiser trains none of the model's parameters")
        return rates

    def _uncompiled_modules(self) -> Iterator[tuple[str, nn.Module]]:
        return (pair for pair in self.model.named_modules() if not _is_opaque(pair[1]))


def _clean(name: str) -> str:
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def _is_opaque(module: nn.Module) -> bool:
    """Wrappers that keep their state elsewhere."""
    return "_orig_mod" in module._modules or isinstance(module, torch.jit.ScriptModule)


def _refuse_unsupported(model: nn.Module) -> None:
    distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    wrappers = (nn.parallel.DistributedDataParallel, nn.DataParallel)
    if (distributed and torch.distributed.get_world_size() > 1) or any(
        isinstance(module, wrappers) for module in model.modules()
    ):
        raise InputError(
            "multi-process and data-parallel training (DDP, DataParallel) is not supported: each "
            "replica sees only its share of the batch. Measure a run on one device"
        )
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise InputError("a TorchScript module hides its state; pass the model before scripting")
    owners: dict[tuple[torch.device, int], str] = {}
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter) or not parameter.data_ptr():
            continue
        if (other := owners.setdefault((parameter.device, parameter.data_ptr()), name)) != name:
            raise InputError(
                f"{other} and {name} share memory but are two parameters; tie them by assigning "
                "the parameter itself, not its .data"
            )
