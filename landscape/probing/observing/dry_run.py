"""Find out what the step's dropout kernels were given, by a forward pass in its own types.

The step itself cannot be watched: a mode or a hook would change what `torch.compile` makes of it.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import nn

from landscape.probing.numerics.masks import Layout, NotingLayouts, Place
from landscape.probing.numerics.widening import UNWIDENED
from landscape.probing.observing.agreement import Comparison
from landscape.probing.observing.observer import Observer
from landscape.probing.probe import Probe
from landscape.probing.replay.objective import Objective

_SAME_DIRECTION = 1e-4  # radians; other masks turn a gradient by far more


def with_masks_of_the_step(objective: Objective, under_autocast: bool) -> Objective:
    """`under_autocast` is for a loop that turns autocast on outside its loss function."""
    try:
        with objective.ranks.together():
            own = _layouts(replace(objective, least=UNWIDENED), under_autocast)
    except Exception:  # such as a loss that autocast refuses; a real fault shows in the probes
        return objective
    everyones = objective.ranks.each(own)  # a metric may run another rank's batch
    return replace(objective, layouts={k: v for theirs in everyones for k, v in theirs.items()})


def likelier(probe: Probe, make_other: Callable[[], Probe], observer: Observer) -> Probe:
    """Of two probes with different masks, the one whose gradient is nearer to the loop's."""
    if not probe.objective.layouts or not observer.sketches:
        return probe
    angle = Comparison(observer, probe.objective, probe.grad).angle
    if angle < _SAME_DIRECTION:
        return probe
    other = make_other()
    if other.objective.layouts == probe.objective.layouts:
        return probe
    if math.isnan(angle):  # the step overflowed, as one in float16 does
        return max(probe, other, key=_narrow_draws)
    return other if Comparison(observer, other.objective, other.grad).angle < angle else probe


def _narrow_draws(probe: Probe) -> int:
    return sum(layout.dtype.itemsize == 2 for layout in probe.objective.layouts.values())


def _layouts(objective: Objective, under_autocast: bool) -> dict[Place, Layout]:
    snapshot, noting = objective.snapshot, NotingLayouts()
    with objective.conditions(), torch.enable_grad():
        parameters = {
            key: nn.Parameter(
                value.to(snapshot.live[key].dtype, copy=True), snapshot.flags.requires_grad[key]
            )
            for key, value in snapshot.values.items()
        }
        autocast = _autocast(objective.is_on_gpu) if under_autocast else nullcontext()
        with objective.running(dict(parameters)), autocast:
            for loss in objective.losses(lambda: noting):
                del loss  # and its graph, before the next one is built
    return noting.layouts


def _autocast(on_gpu: bool) -> torch.autocast:
    """Both 16-bit types draw alike, and bfloat16 cannot overflow where the step did not."""
    dtype = torch.float16 if on_gpu and not torch.cuda.is_bf16_supported() else torch.bfloat16
    return torch.autocast("cuda" if on_gpu else "cpu", dtype, cache_enabled=False)
