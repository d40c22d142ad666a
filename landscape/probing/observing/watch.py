"""Watch one real training step, make its probe, and check the one against the other."""

import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from landscape.errors import InputError
from landscape.probing.layers.base_pass import BasePass
from landscape.probing.numerics import masks
from landscape.probing.observing.agreement import Disagreement, GradientComparison
from landscape.probing.observing.checks import run_checks
from landscape.probing.observing.dry_run import nearer_to_the_loop, with_masks_of_the_step
from landscape.probing.observing.observer import StepObserver
from landscape.probing.observing.real_pass import RealPass
from landscape.probing.observing.schedule import GRADIENT, CheckSchedule
from landscape.probing.optimizers import are_plain_sgd, optimizer_state
from landscape.probing.probe import Probe, ProbeContext
from landscape.probing.replay.microbatches import LossFunction
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.side_effects import side_effects_undone
from landscape.probing.replay.snapshot import Flags
from landscape.probing.update import Update, is_gradient_step


class StepWatch:
    """One measured step, from just before its forward pass until its metrics have run.

    Args:
        objective: Captured just now.
        reuse: Whether to take the loss and the gradient at w from the step itself.
    """

    def __init__(
        self,
        step: int,
        objective: Objective,
        context: ProbeContext,
        schedule: CheckSchedule,
        reuse: bool = False,
    ) -> None:
        self._step, self._objective, self._tracked = step, objective, objective.tracked
        self._context, self._schedule = context, schedule
        reuses = reuse and RealPass.is_possible(objective)
        self._real_pass = RealPass(objective, context.facts) if reuses else None
        self._observer = StepObserver(objective, keeps_gradient=reuses)
        self._is_compared = False
        self.has_own_draws = True
        """False once the step is known to have had other dropout or noise than its probes."""

    def add(self, batch: Any, weight: float, loss_fn: LossFunction | None = None) -> None:
        """Call just before the forward pass of a microbatch that was not known at the start."""
        self._objective = self._objective.followed_by(batch, weight, loss_fn)

    def probe_before(self, flags: Flags, under_autocast: bool | None) -> Probe:
        """The probe of the step's start, for metrics of the step before that wait for it.

        With `under_autocast` either way, it has the masks that the step will have on a GPU.
        """
        objective = replace(self._objective, replay=self._objective.replay.with_flags(flags))
        if under_autocast is not None:
            objective = with_masks_of_the_step(objective, under_autocast)
        return Probe(self._step, objective, self._context, self._trained_rates(objective), None)

    @contextmanager
    def watching(self) -> Iterator[None]:
        real_pass = self._real_pass.watching() if self._real_pass else nullcontext()
        with self._observer.watching(), real_pass:
            yield

    @contextmanager
    def probing(self) -> Iterator[None]:
        """Around all work with this step's probes."""
        objective, replay = self._objective, self._objective.replay
        self._after_step = replay.random_state.current()
        restored = side_effects_undone(replay)
        try:
            with restored, objective.ranks.together(), objective.conditions():
                yield
        finally:
            self._after_step.restore()

    @torch.inference_mode(False)
    def probe_after(self) -> Probe:
        """Inside `probing`: the probe of the step, after the checks that are due."""
        self._observer.pool()
        self._needs_dry_run, schedule = self._has_drawn_on_gpu(), self._schedule
        objective = self._candidate(schedule.modes, schedule.under_autocast)
        self._rates = self._trained_rates(objective)
        live = {name: objective.replay.live[name] for name in self._rates}
        states = partial(optimizer_state, self._tracked.optimizers, live, self._observer.settings)
        self.update = Update(live, states)
        self._skipped = self._made_no_update()
        probe = self._checked_if_due(objective, self._real_base_pass())
        self._watch_direction(probe)
        return probe

    def _checked_if_due(self, objective: Objective, real_pass: BasePass | None) -> Probe:
        if not self._schedule.are_due:
            real_pass = None if self._schedule.has_seen_mismatch else real_pass
            self._is_compared = real_pass is not None
            return self._probe(objective, real_pass)
        probe = self._probe(objective)
        try:
            with objective.ranks.together():
                run_checks(probe, real_pass.loss if real_pass else None)
                return self._compared(self._with_the_loops_masks(probe))
        except (InputError, Warning):
            raise
        except Exception:
            return probe  # the metrics that need the loss will say why, each under its name

    def _watch_direction(self, probe: Probe) -> None:
        """Let the step's probes find out, once a metric asks, whether the update was lr · g.

        Under plain SGD too, a loop may clip its gradient or project its weights.
        """
        observer, schedule, skipped = self._observer, self._schedule, self._skipped
        if not are_plain_sgd(self._tracked.optimizers, observer.settings.values()):
            return
        # A cycle would keep the copies until Python collects it.
        alive = weakref.ref(probe)
        again = partial(Probe, self._step, probe.objective, self._context, self._rates, None)

        def was_gradient_step(update: Update) -> bool:
            if skipped:
                return True
            at_w = alive() or again()
            comparison = schedule.comparison(at_w, observer)
            grad, error = at_w.base_point.grad, comparison.angle if comparison else 0
            return is_gradient_step(update, at_w.objective, grad, at_w.lrs, error)

        self.update.was_gradient_step = was_gradient_step

    def compare_if_free(self, probe: Probe) -> None:
        """Compare the probe's gradient with the loop's, if a metric has taken it anyway."""
        schedule = self._schedule
        if probe.has_base_pass and not self._is_compared:
            comparison = schedule.comparison(probe, self._observer)
            self._report(probe, comparison, schedule.disagreement(comparison))

    def end(self) -> None:
        """A metric may have kept its probe, which must not read the next step's weights."""
        if not hasattr(self, "update"):  # the step was refused
            return
        update = weakref.ref(self.update)
        del self.update
        if (still_needed := update()) is not None:
            still_needed.keep()
            still_needed.states = None

    def _probe(self, objective: Objective, real_pass: BasePass | None = None) -> Probe:
        return Probe(
            self._step, objective, self._context, self._rates, self.update, self._skipped, real_pass
        )

    def _compared(self, probe: Probe) -> Probe:
        schedule = self._schedule
        comparison = schedule.comparison(probe, self._observer)
        found = schedule.disagreement(comparison)
        tried = [probe.objective.replay.snapshot.flags]
        for modes in ("backward", "start", "train") if found else ():
            other = self._probe(self._candidate(modes, schedule.under_autocast))
            if other.objective.replay.snapshot.flags not in tried:
                tried.append(other.objective.replay.snapshot.flags)
                with suppress(ValueError):  # such as BN's refusal to train on one example
                    if not GradientComparison(
                        self._observer, other.objective, other.plain_pass.point.grad
                    ).disagreement():
                        probe, found, schedule.modes = other, None, modes
                        break
        self._report(probe, comparison, found)
        return probe

    def _with_the_loops_masks(self, probe: Probe) -> Probe:
        schedule = self._schedule

        def other() -> Probe:
            return self._probe(self._candidate(schedule.modes, not schedule.under_autocast))

        chosen = nearer_to_the_loop(probe, other, self._observer)
        schedule.under_autocast ^= chosen is not probe
        return chosen

    def _has_drawn_on_gpu(self) -> bool:
        objective, start = self._objective, self._objective.replay.random_state
        on_gpu = any(map(masks.depends_on_kernel, objective.replay.snapshot.values.values()))
        return on_gpu and objective.ranks.any(start.current().moved_since(start))

    def _candidate(self, modes: str, under_autocast: bool) -> Objective:
        """With the modes of the loop's `backward` pass, those at the block's `start`, or `train`.

        The last two are for a loop that switches between its forward and its backward pass.
        """
        replay = self._objective.replay.with_flags(self._flags_of_the_step())
        if modes == "start":
            replay = replay.with_flags(Flags(self._objective.replay.snapshot.flags.training))
        elif modes == "train":
            replay = replay.in_mode(True)
        objective = replace(self._objective, replay=replay)
        if self._needs_dry_run:
            return with_masks_of_the_step(objective, under_autocast)
        return objective

    def _report(
        self,
        probe: Probe,
        comparison: GradientComparison | None,
        found: Disagreement | None,
    ) -> None:
        self._is_compared = True
        if found:
            self.has_own_draws = probe.drew_like(self._after_step)
            self._schedule.report(probe, found, self._after_step)
        elif comparison and not comparison.has_overflowed:
            self._context.facts.notices.clear(GRADIENT)

    def _flags_of_the_step(self) -> Flags:
        flags = self._observer.flags or self._observer.flags_at_update or Flags()
        live = self._objective.replay.live
        had_gradient = {id(live[name]): True for name in self._observer.sketches}
        return Flags(flags.training, {**flags.requires_grad, **had_gradient})

    def _trained_rates(self, objective: Objective) -> dict[str, float]:
        is_trained = objective.replay.snapshot.flags.requires_grad
        rates = {
            n: lr
            for n, lr in self._observer.rates.items()
            if is_trained[id(objective.replay.live[n])]
        }
        if not rates:
            raise InputError(
                "the optimiser trains none of the model's parameters in this step: all of its own "
                "have requires_grad=False"
            )
        return rates

    def _made_no_update(self) -> bool:
        """A loop may also move the weights by hand."""
        if self._observer.has_stepped or not any(self._rates.values()):
            return False
        before = self._objective.values
        after, local = self.update.to_read(), self._objective.placement.local
        has_moved = any(not local(after[name]).equal(local(before[name])) for name in after)
        if self._objective.ranks.any(has_moved):
            return False
        warnings.warn(
            "a measured step made no update, so what depends on the update is stored as NaN. "
            "Unless a GradScaler skipped it, call optimizer.step() inside tracker.step, and "
            "pass all of an update's microbatches at once",
            stacklevel=1,
        )
        return True

    def _real_base_pass(self) -> BasePass | None:
        seen, values = self._observer.whole_gradient, self._objective.values
        if self._real_pass is None or not seen or self._observer.product_eps:
            return None
        grad = {n: seen.pop(n) if n in seen else torch.zeros_like(values[n]) for n in self._rates}
        return self._real_pass.with_gradient(grad)
