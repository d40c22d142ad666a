"""Points along a direction, written straight into a pass's buffers."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from landscape.probing.placement.vectors import Vector
from landscape.probing.tensors.copies import copy_all
from landscape.torch_internals import foreach_add_, foreach_lerp_

_MOST_CACHED = 2**14  # numbers; a CPU would read a larger tensor twice from memory


class Shift(NamedTuple):
    """The weights w + by · vector, or with `is_target`, w + by · (vector − w)."""

    vector: Vector
    """This rank's part of each tensor."""
    by: Mapping[str, float]
    is_target: bool = False

    def write(self, name: str, start: Tensor, out: Tensor) -> Tensor:
        part = self.vector[name]
        if not start.dtype == part.dtype == out.dtype:
            start, part = start.to(out.dtype), part.to(out.dtype)
        if self.is_target:
            return torch.lerp(start, part, self.by[name], out=out)
        if abs(by := self.by[name]) > torch.finfo(out.dtype).max:
            by *= math.inf
        return torch.add(start, part, alpha=by, out=out)

    def write_all(self, starts_and_outs: Mapping[str, tuple[Tensor, Tensor]]) -> None:
        """`write` for each name, in a few calls: on a GPU, each one is a launch."""
        groups = defaultdict(list)
        for name, (start, out) in starts_and_outs.items():
            is_ordinary = self.vector[name].dtype == out.dtype and abs(self.by[name]) < 1e30
            is_worth_it = not out.is_cpu or out.numel() <= _MOST_CACHED
            if type(out) is Tensor and is_ordinary and is_worth_it:
                groups[self.by[name]].append(name)
            else:
                self.write(name, start, out)
        for by, names in groups.items():
            outs = copy_all([starts_and_outs[name] for name in names])
            parts = [self.vector[name] for name in names]
            if self.is_target:
                foreach_lerp_(outs, parts, by)
            else:
                foreach_add_(outs, parts, alpha=by)
