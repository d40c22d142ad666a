"""What a tracker watches: a model, its optimisers and its loss function."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing.batches.held_batches import examples_in
from landscape.probing.notices import Notices
from landscape.probing.placement.choice import Parallelism, is_fsdp_hook
from landscape.probing.placement.shards import is_sharded
from landscape.probing.replay.references import reachable_from
from landscape.probing.replay.snapshot import HOOKS, Belongings
from landscape.probing.replay.state import declared_parts
from landscape.probing.tensors.randomness import GENERATORS

if TYPE_CHECKING:
    from landscape.probing.batches.training_data import TrainingData

LossFunction = Callable[[Any, Any], Tensor]
Shared = Sequence[Any] | Callable[[], Sequence[Any]]

_UNSUPPORTED_DEVICES = ("mps", "xpu", "xla", "hpu", "npu", "mtia")


class TrackedModel:
    """It also keeps what one measurement has learnt about the model, for the next."""

    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer | Sequence[Optimizer],
        loss_fn: LossFunction,
        state: Any = None,
        shared: Shared = (),
    ) -> None:
        self.called: nn.Module = getattr(model, "_orig_mod", model)  # under torch.compile's wrapper
        """What the loss function is given."""
        self.parallelism = Parallelism(self.called)
        self.model = self.called
        if self.called in self.parallelism.wrappers:
            inner: Any = self.called.module
            self.model = getattr(inner, "_orig_mod", inner)
        self.optimizers = list(optimizer) if isinstance(optimizer, Sequence) else [optimizer]
        self.loss_fn = loss_fn
        if not isinstance(self.model, nn.Module):
            raise InputError(f"model must be an nn.Module, not {type(model).__name__}")
        if not callable(loss_fn):
            raise InputError("loss_fn must be a function of the model and a batch")
        if not all(hasattr(each, "param_groups") for each in self.optimizers):
            raise InputError("optimizer must have param_groups, as torch's optimisers do")
        self._declared, self._shared = declared_parts(state), shared
        _refuse_unsupported(self.model)
        self.refuse_unsafe_devices()
        self.learning_rates()
        self.notices = Notices()
        self.size_of: Callable[[Any], Any] = examples_in
        """How many terms a batch's loss averages."""
        self.draws_between_passes = True
        """Whether each pass must put the generators back, or that can wait until the last."""
        self.data: TrainingData | None = None
        self.swaps = 0
        """How many copies of the model's state are in its place now."""
        self.normalisers: dict[nn.Module, bool] = {}
        self.checked_operations: set[str] = set()
        """Those whose second derivatives have been compared with finite differences."""
        self.changes_own_weights: bool | None = None
        """Whether the first forward pass did."""
        self.reads_layers = True
        """Whether to look for the layers during the pass at w, which saves a pass if one asks."""

    def named_modules(self) -> dict[str, nn.Module]:
        return {self._clean(name): module for name, module in self._uncompiled_modules()}

    def named_parameters(self) -> dict[str, nn.Parameter]:
        return {self._clean(name): parameter for name, parameter in self.model.named_parameters()}

    def belongings(self) -> Belongings:
        """The model's modules come first, then those that the loss brings, such as a teacher's."""
        shared = self._shared() if callable(self._shared) else self._shared
        brought = reachable_from(self.loss_fn, *self._declared, apart_from=shared)
        roots = [self.model, *(value for value in brought if isinstance(value, nn.Module))]
        every = dict.fromkeys(module for root in dict.fromkeys(roots) for module in root.modules())
        modules = [module for module in every if not _is_opaque(module)]
        hooks = [hook for m in modules for kind in HOOKS for hook in vars(m)[kind].values()]
        hooks = [hook for hook in hooks if not is_fsdp_hook(hook)]
        generators = [value for value in brought if isinstance(value, GENERATORS)]
        by_hooks = reachable_from(*hooks, apart_from=shared)
        reached = list({id(value): value for value in (*brought, *by_hooks)}.values())
        return Belongings(modules, generators, self._declared, reached, shared)

    def learning_rates(self, live: Mapping[str, Tensor] | None = None) -> dict[str, float]:
        """The rate, now, of each of the optimisers' parameters; in the order of the groups."""
        live = live or self.named_parameters()
        known = set(map(id, live.values()))
        groups = [group for optimizer in self.optimizers for group in optimizer.param_groups]
        for parameter in (p for group in groups for p in group["params"] if p.requires_grad):
            if id(parameter) not in known:
                raise InputError(
                    f"the optimiser trains a parameter of shape {tuple(parameter.shape)} that "
                    "is not in the model; pass one module that holds all that is trained, "
                    "such as an nn.ModuleDict"
                )
        rates = rates_in(groups, live)
        for name in rates:
            if live[name].is_complex() and live[name].requires_grad:
                raise InputError(f"{name} is complex, which is not supported")
        if not rates:
            raise InputError("the optimiser trains none of the model's parameters")
        return rates

    def refuse_unsafe_devices(self) -> None:
        """The model may be moved after the tracker is made, so each measurement asks again."""
        for kind in {parameter.device.type for parameter in self.model.parameters()}:
            if kind in _UNSUPPORTED_DEVICES:
                raise InputError(
                    f"{kind} devices are not supported: their random generators are not saved, so "
                    "measuring would change the training. Use the CPU or CUDA"
                )
        for name, module in self.recurrent_on_gpu().items():
            if module.dropout and module.num_layers > 1:
                raise InputError(
                    f"cuDNN keeps the dropout state of {name or 'the model'} to itself, and "
                    "measuring would reseed it. Set torch.backends.cudnn.enabled = False, or use "
                    "single layers with nn.Dropout between them"
                )

    def recurrent_on_gpu(self) -> dict[str, nn.RNNBase]:
        """The recurrent layers that cuDNN would run."""
        if not torch.cuda.is_initialized() or not torch.backends.cudnn.enabled:
            return {}
        recurrent = {n: m for n, m in self.model.named_modules() if isinstance(m, nn.RNNBase)}
        return {name: module for name, module in recurrent.items() if _is_on_gpu(module)}

    def _clean(self, name: str) -> str:
        """Without the parts that the wrappers of torch.compile and DDP add."""
        if "_orig_mod" not in name and not self.parallelism.wrappers:
            return name
        parts, owner = [], self.model
        for part in name.split("."):
            if not _is_opaque(owner):
                parts.append(part)
            owner = child if (child := owner._modules.get(part)) is not None else owner
        return ".".join(parts)

    def _uncompiled_modules(self) -> Iterator[tuple[str, nn.Module]]:
        return (pair for pair in self.model.named_modules() if not _is_opaque(pair[1]))


def rates_in(groups: Sequence[Mapping[str, Any]], live: Mapping[str, Tensor]) -> dict[str, float]:
    """By name, for those of the groups' parameters that are in `live`."""
    names = {id(parameter): name for name, parameter in live.items()}
    rates: dict[str, float] = {}
    for group in groups:
        rate = math.nan if group.get("lr") is None else float(group["lr"])
        rates |= {names[id(p)]: rate for p in group["params"] if id(p) in names}
    return rates


def _is_on_gpu(module: nn.Module) -> bool:
    return next(module.parameters()).is_cuda


def _is_opaque(module: nn.Module) -> bool:
    """Wrappers that keep their state elsewhere."""
    wrappers = (torch.jit.ScriptModule, nn.parallel.DistributedDataParallel)
    return "_orig_mod" in module._modules or isinstance(module, wrappers)


def _refuse_unsupported(model: nn.Module) -> None:
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise InputError("a TorchScript module hides its state; pass the model before scripting")
    owners: dict[tuple[torch.device, int], str] = {}
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter) or is_sharded(parameter) or not parameter.data_ptr():
            continue
        if (other := owners.setdefault((parameter.device, parameter.data_ptr()), name)) != name:
            raise InputError(
                f"{other} and {name} share memory but are two parameters; tie them by assigning "
                "the parameter itself, not its .data"
            )
