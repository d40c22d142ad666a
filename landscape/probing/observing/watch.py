"""Watch one real training step, make its probe, and check the one against the other."""

import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import torch

from landscape.errors import InputError
from landscape.probing.layers.base_pass import BasePass, RealPass
from landscape.probing.numerics import masks
from landscape.probing.numerics.switches import temporarily
from landscape.probing.observing import checks
from landscape.probing.observing.agreement import Comparison, Disagreement
from landscape.probing.observing.checks import Checks
from landscape.probing.observing.dry_run import likelier, with_masks_of_the_step
from landscape.probing.observing.observer import Observer
from landscape.probing.optimizers import are_plain_sgd, optimizer_state
from landscape.probing.placement.shards import local
from landscape.probing.probe import Probe
from landscape.probing.replay.loss_variables import leftovers_kept
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.snapshot import Flags
from landscape.probing.replay.tracked_model import LossFunction, TrackedModel
from landscape.probing.update import Update, is_gradient_step


class StepWatch:
    """Made just before the step."""

    def __init__(
        self,
        subject: TrackedModel,
        step: int,
        microbatches: Sequence[Any],
        reuse: bool = False,
        weights: Sequence[float] | None = None,
    ) -> None:
        self._tracked, self._step = subject, step
        self._objective = objective = Objective.capture(subject, microbatches, weights)
        self._real_pass = RealPass(objective) if reuse and RealPass.is_possible(objective) else None
        self._observer = Observer(objective, keeps_gradient=self._real_pass is not None)
        self._is_compared = False
        self.has_own_draws = True
        """False once the step is known to have had other dropout or noise than its probes."""

    def add(self, batch: Any, weight: float, loss_fn: LossFunction | None = None) -> None:
        """Call just before the forward pass of a microbatch that was not known at the start."""
        self._objective = self._objective.followed_by(batch, weight, loss_fn)

    def probe_before(self, flags: Flags | None = None, under_autocast: bool | None = None) -> Probe:
        """With `under_autocast` either way, it has the masks that the step will have on a GPU."""
        objective = self._objective.with_flags(flags or Flags())
        if under_autocast is not None:
            objective = with_masks_of_the_step(objective, under_autocast)
        return Probe(self._step, objective, self._trained_rates(objective), updated=None)

    @contextmanager
    def watching(self) -> Iterator[None]:
        real_pass = self._real_pass.watching() if self._real_pass else nullcontext()
        with self._observer.watching(), real_pass:
            yield

    @contextmanager
    def probing(self) -> Iterator[None]:
        """Around all work with this step's probes."""
        self._after_step = self._objective.random_state.current()
        try:
            with (
                leftovers_kept(self._objective.snapshot.reached),
                temporarily(self._tracked, "draws_between_passes", False),
                self._objective.ranks.together(),
                self._objective.conditions(),
            ):
                yield
        finally:
            self._after_step.restore()

    @torch.inference_mode(False)
    def probe_after(self, schedule: Checks | None = None) -> Probe:
        """With a `schedule`, inside `probing`, the checks that are due have been made."""
        self._observer.pool()
        self._needs_dry_run = self._has_drawn_on_gpu()
        self._checks = known = schedule or Checks(self._tracked.notices)
        objective = self._candidate(known.modes, known.under_autocast)
        self._rates = self._trained_rates(objective)
        live = {name: objective.live[name] for name in self._rates}
        states = partial(optimizer_state, self._tracked.optimizers, live, self._observer.settings)
        self.update = Update(live, states)
        self._skipped = self._made_no_update()
        real_pass = self._real_base_pass()
        if schedule is None or not schedule.are_due:
            if schedule and schedule.has_seen_mismatch:
                real_pass = None
            self._is_compared = real_pass is not None
            return self._probe(objective, real_pass)
        probe = self._probe(objective)
        try:
            with objective.ranks.together():
                return self._checked(probe, real_pass, schedule)
        except (InputError, Warning):
            raise
        except Exception:
            return probe  # the metrics that need the loss will say why, each under its name

    def watch_direction(self, probe: Probe) -> None:
        """Let the step's probes find out, once a metric asks, whether the update was lr · g.

        Under plain SGD too, a loop may clip its gradient or project its weights.
        """
        observer, schedule, skipped = self._observer, self._checks, self._skipped
        if not are_plain_sgd(self._tracked.optimizers, observer.settings.values()):
            return
        # A cycle would keep the copies until Python collects it.
        alive = weakref.ref(probe)
        again = partial(Probe, self._step, probe.objective, self._rates, None)

        def was_gradient_step(update: Update) -> bool:
            if skipped:
                return True
            at_w = alive() or again()
            comparison = schedule.comparison(at_w, observer)
            grad, error = at_w.base_pass.point.grad, comparison.angle if comparison else 0
            return is_gradient_step(update, at_w.objective, grad, at_w.lrs, error)

        self.update.was_gradient_step = was_gradient_step

    def compare_if_free(self, probe: Probe, schedule: Checks) -> None:
        """If a metric has taken the gradient anyway."""
        if probe.has_taken_gradient and not self._is_compared:
            comparison = schedule.comparison(probe, self._observer)
            self._report(probe, comparison, schedule.disagreement(comparison), schedule)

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
        return Probe(self._step, objective, self._rates, self.update, self._skipped, real_pass)

    def _checked(self, probe: Probe, real_pass: BasePass | None, schedule: Checks) -> Probe:
        if real_pass is None or not checks.is_same_loss(real_pass.point.loss, probe.loss):
            checks.refuse_unless_repeatable(probe.loss, probe.objective.loss())
        was_overwriting = self._tracked.notices.is_failing(checks.OVERWRITTEN)
        if was_overwriting or (schedule.is_first and self._tracked.changes_own_weights):
            checks.check_overwritten_weights(probe.objective, list(self._rates))
        probe = self._with_likelier_masks(probe, schedule)
        comparison = schedule.comparison(probe, self._observer)
        found = schedule.disagreement(comparison)
        tried = [probe.objective.snapshot.flags]
        for modes in ("backward", "start", "train") if found else ():
            other = self._probe(self._candidate(modes, schedule.under_autocast))
            if other.objective.snapshot.flags not in tried:
                tried.append(other.objective.snapshot.flags)
                with suppress(ValueError):  # such as BN's refusal to train on one example
                    if not Comparison(self._observer, other.objective, other.grad).disagreement():
                        probe, found, schedule.modes = other, None, modes
                        break
        self._report(probe, comparison, found, schedule)
        return probe

    def _with_likelier_masks(self, probe: Probe, schedule: Checks) -> Probe:
        def other() -> Probe:
            return self._probe(self._candidate(schedule.modes, not schedule.under_autocast))

        chosen = likelier(probe, other, self._observer)
        schedule.under_autocast ^= chosen is not probe
        return chosen

    def _has_drawn_on_gpu(self) -> bool:
        objective, start = self._objective, self._objective.random_state
        on_gpu = any(map(masks.depends_on_kernel, objective.snapshot.values.values()))
        return on_gpu and objective.ranks.any(start.current().moved_since(start))

    def _candidate(self, modes: str, under_autocast: bool) -> Objective:
        """With the modes of the loop's `backward` pass, those at the block's `start`, or `train`.

        The last two are for a loop that switches between its forward and its backward pass.
        """
        objective = self._objective.with_flags(self._flags_of_the_step())
        if modes == "start":
            objective = objective.with_flags(Flags(self._objective.snapshot.flags.training))
        elif modes == "train":
            objective = objective.in_mode(True)
        if self._needs_dry_run:
            return with_masks_of_the_step(objective, under_autocast)
        return objective

    def _report(
        self,
        probe: Probe,
        comparison: Comparison | None,
        found: Disagreement | None,
        schedule: Checks,
    ) -> None:
        self._is_compared = True
        if found:
            self.has_own_draws = probe.drew_like(self._after_step)
            schedule.report(probe, found, self._after_step)
        elif comparison and not comparison.has_overflowed:
            self._tracked.notices.clear(checks.GRADIENT)

    def _flags_of_the_step(self) -> Flags:
        flags = self._observer.flags or self._observer.flags_at_update or Flags()
        live = self._objective.live
        had_gradient = {id(live[name]): True for name in self._observer.sketches}
        return Flags(flags.training, {**flags.requires_grad, **had_gradient})

    def _trained_rates(self, objective: Objective) -> dict[str, float]:
        is_trained = objective.snapshot.flags.requires_grad
        rates = {
            n: lr for n, lr in self._observer.rates.items() if is_trained[id(objective.live[n])]
        }
        if not rates:
            raise InputError(
                "the optimiser trains none of the model's parameters in this step: all of its own "
                "have requires_grad=False"
            )
        return rates

    def _made_no_update(self) -> bool:
        """A loop may also move the weights by hand, and a fused optimiser may skip in its step."""
        defaults = (getattr(optimizer, "defaults", {}) for optimizer in self._tracked.optimizers)
        if self._observer.has_stepped and not any(each.get("fused") for each in defaults):
            return False
        before = self._objective.values
        after = self.update.to_read()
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
