"""Track a Lightning run: `Trainer(callbacks=[LandscapeCallback(metrics)])`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from landscape.errors import InputError
from landscape.integrations.fit import Fit, Request, do_nothing, machinery_in
from landscape.probing import Measure, Metric, Row
from landscape.probing.tensors.scopes import overridden, temporarily

# One library under two names, and each accepts only callbacks of its own class.
_PACKAGES = [
    import_module(name)
    for name in ("lightning.pytorch", "pytorch_lightning")
    if find_spec(name.partition(".")[0])
]
if not _PACKAGES:
    raise ModuleNotFoundError("LandscapeCallback needs Lightning: pip install lightning")
_Callback: Any = type("Callback", tuple(package.Callback for package in _PACKAGES), {})
_TRAINER_PARTS = tuple(
    kind
    for pl in _PACKAGES
    for kind in (pl.Trainer, pl.Callback, pl.LightningDataModule, pl.loggers.Logger)
)


class LandscapeCallback(_Callback):
    """Measures `metrics` at every so many optimiser steps, with `training_step` as the loss.

    The arguments are those of `landscape.Tracker`. Resuming from a checkpoint resumes the file.
    """

    def __init__(
        self,
        metrics: Mapping[str, Metric | Measure],
        every: int = 50,
        path: str | PathLike[str] = "run.h5",
        *,
        fixed_batch: Any = None,
        data: Any = None,
        config: Any = None,
        state: Sequence[Any] = (),
        on_row: Callable[[Row], object] | None = None,
        quiet: bool = False,
        check_loss: bool = True,
    ) -> None:
        self._request = Request(
            metrics, every, path, fixed_batch, data, config, state, on_row, quiet, check_loss
        )
        self._fit: Fit | None = None
        self._undo = ExitStack()

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage == "fit":
            _refuse_unsupported(trainer, pl_module)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        request = self._request
        if trainer.fast_dev_run:  # a rehearsal, whose file would be in the real run's way
            folder = self._undo.enter_context(TemporaryDirectory())
            request = replace(request, path=Path(folder, "run.h5"))
        loop = trainer.fit_loop.epoch_loop.automatic_optimization
        self._fit = fit = Fit(
            request,
            trainer.strategy.model,
            trainer.optimizers[0],
            _loss_of_any_batch(trainer),
            first_step=trainer.global_step,
            state=[loop.optim_progress],  # so that probes read the step's own `global_step`
            shared=lambda: _machinery_of(pl_module),
            loggers=[logger.log_metrics for logger in trainer.loggers],
        )
        # A callback's hooks come before the module's own, and after the scheduler has stepped.
        self._undo.enter_context(overridden(loop, run=partial(_run_batch, fit, trainer, loop.run)))

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: Any) -> None:
        if self._fit is not None:
            self._fit.tracker.flush()

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._close()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._close(exception)

    def _close(self, error: BaseException | None = None) -> None:
        fit, self._fit = self._fit, None
        with self._undo:
            if fit is not None:
                fit.close(error)


def _run_batch(
    fit: Fit, trainer: Any, run: Callable[..., Any], optimizer: Any, batch_idx: int, kwargs: Any
) -> Any:
    """Around Lightning's forward pass, backward pass and, if one is due, update."""
    if batch_idx % trainer.accumulate_grad_batches == 0:
        fit.abandon_step()  # Lightning zeroes the gradients here, whether or not it has used them
    step, before = fit.step(), trainer.global_step
    # Weight averaging ends with an epoch that only gathers BN's statistics.
    is_trained = not trainer.fit_loop.epoch_loop.automatic_optimization._skip_backward
    if step.is_watched and is_trained:
        weight = 1 / trainer.accumulate_grad_batches  # in a short last group too
        step.add(kwargs["batch"], weight, _loss_function(trainer, batch_idx))
    outputs = run(optimizer, batch_idx, kwargs)
    if outputs and is_trained:
        fit.add_loss(outputs["loss"])
    if trainer.global_step != before:
        fit.end_step()
    return outputs


def _loss_function(trainer: Any, batch_idx: int) -> Callable[[Any, Any], Tensor]:
    def loss_fn(_: Any, batch: Any) -> Tensor:
        module = trainer.lightning_module
        arguments = trainer.fit_loop.epoch_loop._build_kwargs({}, batch, batch_idx)
        with _logging_nothing(trainer) as stack:
            if trainer.precision.endswith("-true"):  # it sets the type of new tensors
                stack.enter_context(trainer.precision_plugin.train_step_context())
            output = module.training_step(*arguments.values())
        if output is None:  # a skipped microbatch
            return torch.zeros((), device=module.device)
        return output["loss"] if isinstance(output, Mapping) else output

    return loss_fn


def _loss_of_any_batch(trainer: Any) -> Callable[[Any, Any], Tensor]:
    """Such as the fixed batch, which is as the data loader would give it."""
    of_first_batch = _loss_function(trainer, batch_idx=0)

    def loss_fn(model: Any, batch: Any) -> Tensor:
        batch, device = trainer.precision_plugin.convert_input(batch), trainer.strategy.root_device
        batch = trainer.lightning_module.transfer_batch_to_device(batch, device, 0)
        return of_first_batch(model, batch)

    return loss_fn


def _logging_nothing(trainer: Any) -> ExitStack:
    stack = ExitStack()
    kinds = tuple(package.LightningModule for package in _PACKAGES)
    for module in trainer.lightning_module.modules():
        if isinstance(module, kinds):
            stack.enter_context(overridden(module, log=do_nothing, print=do_nothing))
    silent = [_PACKAGES[0].loggers.logger.DummyLogger() for _ in trainer.loggers]
    stack.enter_context(temporarily(trainer, "loggers", silent))
    return stack


def _machinery_of(module: Any) -> list[Any]:
    attributes = (value for part in module.modules() for value in vars(part).values())
    return list(machinery_in(attributes, _TRAINER_PARTS))


def _refuse_unsupported(trainer: Any, module: Any) -> None:
    if not module.automatic_optimization:
        raise InputError(
            "manual optimisation (automatic_optimization = False) is not supported: training_step "
            "then makes the update, and cannot be called again. Use a landscape.Tracker inside it"
        )
    if "dataloader_iter" in inspect.signature(module.training_step).parameters:
        raise InputError(
            "training_step(dataloader_iter) is not supported: calling it again would use up "
            "batches. Take the batch as an argument"
        )
    strategies = {kind.__name__ for kind in type(trainer.strategy).__mro__}
    if "DeepSpeedStrategy" in strategies or not strategies & {
        "SingleDeviceStrategy",
        "DDPStrategy",
    }:
        raise InputError(
            f"{type(trainer.strategy).__name__} is not supported: it keeps the weights or the "
            "update to itself. Use one device, or strategy='ddp'"
        )
    if sum(isinstance(callback, LandscapeCallback) for callback in trainer.callbacks) > 1:
        raise InputError(
            "use one LandscapeCallback; Measure(metric, every=...) gives a metric its own interval"
        )
