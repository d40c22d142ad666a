"""What the integrations share: one run of a framework's loop, followed from outside."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import DataLoader, Dataset

from landscape.errors import InputError
from landscape.probing import Measure, Metric, OpenStep, Row, Tracker
from landscape.probing.metric import as_measures, check_interval
from landscape.probing.replay.references import LONGEST_CONTAINER

_MACHINERY = (Dataset, DataLoader, Optimizer, LRScheduler)
"""No loss changes these, and they are too large to copy for each pass."""
_TRAINING_GROUP = "train"

Logger = Callable[[dict[str, float], int], object]
"""Takes values by their tags, and their step."""


@dataclass(frozen=True)
class Request:
    """What the user asked for. The fields are those of a `Tracker`."""

    metrics: Mapping[str, Metric | Measure]
    every: int
    path: str | PathLike[str]
    fixed_batch: Any
    data: Any
    config: Any
    state: Sequence[Any]
    on_row: Callable[[Row], object] | None
    quiet: bool
    check_loss: bool

    def __post_init__(self) -> None:
        check_interval(self.every)
        if _TRAINING_GROUP in as_measures(self.metrics):
            raise InputError(f"{_TRAINING_GROUP!r} holds the training loss; rename that metric")
        if not isinstance(self.state, list | tuple):
            raise InputError("state must be a list of objects, such as state=[carry]")


class Fit:
    """A tracker, with the block of its step held open between the framework's calls."""

    def __init__(
        self,
        request: Request,
        model: nn.Module,
        optimizer: Optimizer,
        loss_fn: Callable[[Any, Any], Tensor],
        *,
        first_step: int,
        state: Sequence[Any],
        shared: Callable[[], Sequence[Any]],
        loggers: Sequence[Logger],
    ) -> None:
        self._optimizer = optimizer
        try:
            self.tracker = Tracker(
                model,
                optimizer,
                loss_fn,
                request.metrics,
                request.every,
                request.path,
                state=(*state, *request.state),
                shared=lambda: [p for p in shared() if id(p) not in map(id, request.state)],
                on_row=request.on_row,
                resume_at=first_step or None,
                fixed_batch=request.fixed_batch,
                data=request.data,
                config=request.config,
                quiet=request.quiet,
                check_loss=request.check_loss,
            )
        except FileExistsError:
            raise FileExistsError(
                f"{request.path} already holds a result, and this run starts from step 0: resume "
                "from a checkpoint, choose another path, or delete it"
            ) from None
        for logger in loggers:
            self.tracker.on_measurement(partial(_show, logger))
        self._block = ExitStack()
        self._step: OpenStep | None = None
        self._losses: list[Tensor] = []

    def step(self) -> OpenStep:
        """The update that is under way, which begins now if there is none."""
        if self._step is None:
            self._step = self._block.enter_context(self.tracker.open_step())
        return self._step

    def add_loss(self, share: Tensor) -> None:
        """A microbatch's part of the step's loss, as the framework computed it."""
        self._losses.append(share.detach())

    def end_step(self) -> None:
        """Call after the optimiser's step, and before the scheduler's."""
        if not self._losses:
            self.step().leave_unmeasured()
        losses, self._losses, self._step = self._losses, [], None
        rate = self._optimizer.param_groups[0].get("lr")
        if losses:
            rates = {} if rate is None else {"lr": rate}
            self.tracker.log(_TRAINING_GROUP, loss=_mean_over_ranks(losses), **rates)
        self._block.close()

    def abandon_step(self) -> None:
        """Forget the microbatches so far, whose gradients led to no update."""
        self._losses, self._step = [], None
        self._block.__exit__(_Abandoned, _Abandoned(), None)

    def close(self, error: BaseException | None = None) -> None:
        self.abandon_step()
        self.tracker.__exit__(None if error is None else type(error), error, None)


def _show(logger: Logger, row: Row) -> None:
    if scalars := row.scalars():
        logger({f"landscape/{tag}": value for tag, value in scalars.items()}, row.step)


class _Abandoned(Exception):
    """Thrown into a step's block, so that it does not count."""


def _mean_over_ranks(losses: Iterable[Tensor]) -> Tensor:
    first, *others = (loss.reshape(()).to(_wide(loss.dtype), copy=True) for loss in losses)
    loss = sum(others, first)
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.all_reduce(loss)
        loss /= torch.distributed.get_world_size()
    return loss


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def machinery_in(values: Iterable[Any], kinds: tuple[type, ...] = ()) -> Iterator[Any]:
    """Data sets and the like, and objects of `kinds`, also where a list or a dict holds them."""
    for value in values:
        is_container = isinstance(value, list | tuple | dict) and len(value) <= LONGEST_CONTAINER
        held = (value.values() if isinstance(value, dict) else value) if is_container else ()
        yield from (part for part in (value, *held) if isinstance(part, _MACHINERY + kinds))


def do_nothing(*_: Any, **__: Any) -> None:
    """Stands in for a method that logs."""
