"""Watch one real training step, and make its probe."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from landscape.probing.base_pass import RealPass
from landscape.probing.objective import Objective
from landscape.probing.precision import widened
from landscape.probing.probe import Probe
from landscape.probing.subject import Subject


class StepWatch:
    """Made just before the step."""

    def __init__(
        self, subject: Subject, step: int, microbatches: Sequence[Any], reuse: bool = False
    ) -> None:
        self._subject, self._step = subject, step
        self._objective = Objective.capture(subject, microbatches)
        self._lrs = subject.learning_rates()
        self._stepped = False
        self._real_pass = RealPass(self._objective, list(self._lrs)) if reuse else None

    def probe_before(self, modes: Mapping[nn.Module, bool] = {}) -> Probe:
        return Probe(self._step, self._objective.in_modes(modes), self._lrs, updated=None)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for optimizer in self._subject.optimizers:
                hooks.enter_context(optimizer.register_step_pre_hook(self._note_conditions))
            if self._real_pass:
                hooks.enter_context(self._real_pass.watching())
            yield

    @torch.inference_mode(False)
    def probe_after(self) -> Probe:
        before = self._objective.values
        updated = {name: widened(self._objective.live[name]) for name in self._lrs}
        # A loop may also move the weights by hand, and a fused optimiser may skip inside its step.
        skipped = (not self._stepped or self._is_fused()) and all(
            torch.equal(value, before[name]) for name, value in updated.items()
        )
        if skipped:
            warnings.warn(
                "a measured step made no update, so what depends on the update is stored as NaN. "
                "Unless a GradScaler skipped it, call optimizer.step() inside tracker.step, and "
                "pass all of an update's microbatches at once",
                stacklevel=1,
            )
        real_pass = self._real_pass.found if self._real_pass else None
        return Probe(self._step, self._objective, self._lrs, updated, skipped, real_pass)

    def _is_fused(self) -> bool:
        return any(optimizer.defaults.get("fused") for optimizer in self._subject.optimizers)

    def _note_conditions(self, *_: Any) -> None:
        """A loop may set the rate or call `model.train()` inside the block, before it steps."""
        if not self._stepped:
            self._stepped = True
            self._lrs = self._subject.learning_rates()
            modules = self._objective.modules.modes_by_module()
            self._objective = self._objective.in_modes({m: m.training for m in modules})
