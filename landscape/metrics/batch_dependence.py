import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from landscape.probing import Probe, tensors_in
from landscape.torch_internals import tree_map_only


@dataclass
class BatchDependence:
    """‖y′ − y‖₂ / ‖y‖₂: how far the model's outputs move when the batch-mates change.

    y′ is an example's output once the other half of its batch is replaced by copies of its own
    half. It keeps its place, and so its dropout and noise. `change` is over the whole batch, and
    `largest` is that of the example that moves most. Both are 0, up to rounding, for a net that
    treats each example alone, and NaN for a batch of one. Examples must lie along the first axis.

    To first order, the batch statistics move as far as they would with fresh examples in that half.
    It costs three forward passes. Randomness that is not drawn by position in the batch would count
    as dependence.
    """

    def __call__(self, probe: Probe) -> dict[str, Any]:
        pairs = [_outputs_and_changes(probe, batch) for batch in probe.batches]
        sizes, changes = (torch.cat(part) for part in zip(*pairs, strict=True))
        return {"change": changes.norm() / sizes.norm(), "largest": (changes / sizes).max()}


def _outputs_and_changes(probe: Probe, batch: Any) -> tuple[Tensor, Tensor]:
    """‖y‖ and ‖y′ − y‖ for each example."""
    outputs = _outputs(probe, batch)
    count = len(outputs)
    if {len(tensor) for tensor in tensors_in(batch) if tensor.ndim} != {count}:
        raise ValueError("the batch's tensors and the output need examples on their first axis")
    moved = torch.full_like(outputs, math.nan)
    for half in torch.arange(count).tensor_split(2) if count > 1 else ():
        rows = half[(torch.arange(count) - half[0]) % len(half)]
        moved[half] = _outputs(probe, _select(batch, rows))[half]
    return outputs.norm(dim=1), (moved - outputs).norm(dim=1)


def _select(batch: Any, rows: Tensor) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor[rows] if tensor.ndim else tensor, batch)


def _outputs(probe: Probe, batch: Any) -> Tensor:
    """What the model returns to the loss function, as one row per example."""
    seen: list[Tensor] = []

    def keep(name: str, module: Any, output: Any) -> None:
        first = next((tensor for tensor in tensors_in(output) if tensor.ndim), None)
        if first is not None:  # a model may return its loss before its outputs
            seen.append(first.detach().to(torch.float64, copy=True).reshape(len(first), -1))

    probe.on(batch).forward(after=keep, modules={"": probe.modules[""]})
    if len(seen) != 1:
        raise ValueError(f"loss_fn must get outputs from the model once, not {len(seen)} times")
    return seen[0]
