"""A step whose microbatches are not known when it begins."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor

from landscape.errors import InputError
from landscape.probing.batches.global_batch import WithArguments
from landscape.probing.observing.watch import StepWatch


class OpenStep:
    """What `with tracker.open_step() as step` gives. One without a batch is not measured."""

    def __init__(self, watch: StepWatch | None) -> None:
        self.watch = watch
        self.has_batch = False

    @property
    def is_watched(self) -> bool:
        """If not, `add` may be left out."""
        return self.watch is not None

    def add(
        self,
        batch: Any,
        weight: float,
        loss_fn: Callable[..., Tensor] | None = None,
        **arguments: Any,
    ) -> None:
        """Call just before each microbatch's forward pass.

        `weight` is what the loop multiplies its loss by. `loss_fn` replaces the tracker's for this
        microbatch, if its loss needs more than the batch, such as its index. It is given the
        `arguments` by name. Those that differ between ranks belong there, and not in a closure,
        since they go with the batch when another rank evaluates it.
        """
        if arguments:
            if loss_fn is None:
                raise InputError(f"pass the loss_fn that takes {', '.join(arguments)}")
            loss_fn = WithArguments(loss_fn, **arguments)
        if not 0 <= weight < math.inf:
            raise InputError(f"weight must be the microbatch's share of the loss, not {weight!r}")
        self.has_batch = True
        if self.watch is not None:
            self.watch.add(batch, float(weight), loss_fn)

    def leave_unmeasured(self) -> None:
        """For a step that turned out to have no loss."""
        self.has_batch = False
