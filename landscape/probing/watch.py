"""Watch one real training step, and make its probe."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from landscape.probing.objective import Objective
from landscape.probing.precision import widened
from landscape.probing.probe import Probe
from landscape.probing.subject import Subject


class StepWatch:
    """Made just before the step."""

    def __init__(self, subject: Subject, step: int, microbatches: Sequence[Any]) -> None:
        self._subject, self._step = subject, step
        self._objective = Objective.capture(subject, microbatches)
        self._lrs = subject.learning_rates()
        self._stepped = False

    def probe_before(self) -> Probe:
        return Probe(self._step, self._objective, self._lrs, updated=None)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for optimizer in self._subject.optimizers:
                hooks.enter_context(optimizer.register_step_pre_hook(self._note_conditions))
            yield

    def probe_after(self) -> Probe:
        updated = {name: widened(self._objective.live[name]) for name in self._lrs}
        return Probe(self._step, self._objective, self._lrs, updated)

    def _note_conditions(self, *_: Any) -> None:
        """A loop may set the rate or call `model.train()` inside the block, before it steps."""
        if self._stepped:
            return
        self._stepped = True
        self._lrs = self._subject.learning_rates()
        modes = [module.training for module in self._subject.all_modules()]
        self._objective = replace(self._objective, modules=self._objective.modules.in_modes(modes))
