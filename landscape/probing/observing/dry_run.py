"""Find out what the step's dropout kernels were given, by a forward pass in its own types.

The step itself cannot be watched: a mode or a hook would change what `torch.compile` makes of it.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import nn

from landscape.probing.numerics.masks import InputLayout, NotingLayouts, Place
from landscape.probing.observing.agreement import GradientComparison
from landscape.probing.observing.observer import StepObserver
from landscape.probing.probe import Probe
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.dtypes import UNWIDENED

_SAME_DIRECTION = 1e-4  # radians; other masks turn a gradient by far more


def with_masks_of_the_step(objective: Objective, under_autocast: bool) -> Objective:
    """The objective, with the dropout masks that the step draws on a GPU.

    `under_autocast` is for a loop that turns autocast on outside its loss function.
    """
    try:
        with objective.ranks.together():
            own = _layouts(objective.with_numerics(least=UNWIDENED), under_autocast)
    except Exception:  # such as a loss that autocast refuses; a real fault shows in the probes
        return objective
    everyones = objective.ranks.each(own)  # a metric may run another rank's batch
    return objective.with_numerics(
        layouts={k: v for theirs in everyones for k, v in theirs.items()}
    )


def nearer_to_the_loop(
    probe: Probe, make_other: Callable[[], Probe], observer: StepObserver
) -> Probe:
    """Of two probes with different masks, the one whose gradient is nearer to the loop's."""
    if not probe.objective.numerics.layouts or not observer.sketches:
        return probe
    angle = GradientComparison(observer, probe.objective, probe.plain_pass.point.grad).angle
    if angle < _SAME_DIRECTION:
        return probe
    other = make_other()
    if other.objective.numerics.layouts == probe.objective.numerics.layouts:
        return probe
    if math.isnan(angle):  # the step overflowed, as one in float16 does
        return max(probe, other, key=_narrow_draws)
    return (
        other
        if GradientComparison(observer, other.objective, other.plain_pass.point.grad).angle < angle
        else probe
    )


def _narrow_draws(probe: Probe) -> int:
    return sum(layout.dtype.itemsize == 2 for layout in probe.objective.numerics.layouts.values())


def _layouts(objective: Objective, under_autocast: bool) -> dict[Place, InputLayout]:
    snapshot, noting = objective.replay.snapshot, NotingLayouts()
    with objective.conditions(), torch.enable_grad():
        parameters = {
            key: nn.Parameter(
                value.to(snapshot.live[key].dtype, copy=True), snapshot.flags.requires_grad[key]
            )
            for key, value in snapshot.values.items()
        }
        autocast = _autocast(objective.numerics.is_on_gpu) if under_autocast else nullcontext()
        with objective.running(dict(parameters)), autocast:
            for loss in objective.losses(lambda: noting):
                del loss  # and its graph, before the next one is built
    return noting.layouts


def _autocast(on_gpu: bool) -> torch.autocast:
    """Both 16-bit types draw alike, and bfloat16 cannot overflow where the step did not."""
    dtype = torch.float16 if on_gpu and not torch.cuda.is_bf16_supported() else torch.bfloat16
    return torch.autocast("cuda" if on_gpu else "cpu", dtype, cache_enabled=False)
