"""Filling in hidden bytes. No input holds an answer, so batch statistics cannot leak one."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from landscape.data.tasks import Classification

HIDDEN, PADDING = 0xFE, 0xFF  # UTF-8 uses neither byte
UNSCORED = -100  # the target that torch's cross-entropy ignores
_LEVELS = 2**16 - 1


@dataclass(frozen=True)
class MaskedBytes:
    """Mean cross-entropy over the hidden bytes, each hidden with the probability `hide`."""

    hide: float
    outputs: int = 256
    smoothing: float = 0.0

    def draw(self, random: np.random.RandomState, lines: Tensor) -> Tensor:
        """Which bytes to hide: never padding, and at least one in each line."""
        draws = random.randint(_LEVELS, size=tuple(lines.shape), dtype=np.uint16)
        draws[lines.numpy() == PADDING] = _LEVELS
        hidden = draws < round(self.hide * _LEVELS)
        hidden[np.arange(len(lines)), draws.argmin(axis=1)] = True
        return torch.from_numpy(hidden)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        outputs, targets = _rows(outputs, targets)
        return cross_entropy(
            outputs, targets, ignore_index=UNSCORED, label_smoothing=self.smoothing
        )

    def accuracy(self, outputs: Tensor, targets: Tensor) -> Tensor:
        outputs, targets = _rows(outputs.detach(), targets)
        best, guess = outputs.max(dim=1)  # it picks a NaN, which must count as wrong
        precision = torch.promote_types(outputs.dtype, torch.float32)
        correct = ((guess == targets) & ~best.isnan()).sum(dtype=precision)
        return correct / (targets != UNSCORED).sum()

    def answers(self, targets: Tensor) -> int:
        return int((targets != UNSCORED).sum())

    def chance(self, targets: Tensor) -> float:
        return Classification(self.outputs).chance(targets[targets != PADDING])


def hide(lines: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """The inputs and targets of lines whose `hidden` bytes are to be filled in."""
    lines = lines.long()
    return lines.masked_fill(hidden, HIDDEN), lines.masked_fill(~hidden, UNSCORED)


def _rows(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """One row for each position. A CPU drops the unscored ones; on a GPU that would wait."""
    if outputs.shape[:-1] != targets.shape:
        raise ValueError(f"outputs are {tuple(outputs.shape)}, targets {tuple(targets.shape)}")
    outputs, targets = outputs.flatten(0, -2), targets.flatten()
    if targets.device.type != "cpu":
        return outputs.masked_fill((targets == UNSCORED).unsqueeze(1), 0), targets
    (places,) = (targets != UNSCORED).nonzero(as_tuple=True)
    return outputs.index_select(0, places), targets[places]
