"""What a network is asked to predict, and how its answers are scored."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot


class Task(Protocol):
    """A loss, and an accuracy if there is one."""

    @property
    def outputs(self) -> int:
        """The width of the network's last layer."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    def accuracy(self, outputs: Tensor, targets: Tensor) -> Tensor | None: ...

    def answers(self, targets: Tensor) -> int:
        """How many answers these targets score: a batch's weight in a mean over batches."""

    def chance(self, targets: Tensor) -> float | None:
        """The accuracy of the best constant guess."""


@dataclass(frozen=True)
class Classification:
    """Mean cross-entropy over `outputs` classes, with torch's label `smoothing`."""

    outputs: int
    smoothing: float = 0.0

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(outputs, targets, label_smoothing=self.smoothing)

    def accuracy(self, outputs: Tensor, targets: Tensor) -> Tensor:
        best, guess = outputs.detach().max(dim=1)
        # max() picks a NaN, which would credit a diverged net with that class.
        correct = (guess == targets) & ~best.isnan()
        return correct.mean(dtype=torch.promote_types(outputs.dtype, torch.float32))

    def answers(self, targets: Tensor) -> int:
        return len(targets)

    def chance(self, targets: Tensor) -> float:
        return int(targets.bincount().max()) / len(targets)


@dataclass(frozen=True)
class OneHotRegression(Classification):
    """Half the squared distance from the label's one-hot vector, averaged over examples."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - one_hot(targets, self.outputs)).square().sum(1).mean() / 2


@dataclass(frozen=True)
class Regression:
    """Squared error, summed over samples and `outputs` dimensions, with no ½."""

    outputs: int

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if outputs.shape != targets.shape:  # broadcasting would give a number, and a wrong one
            raise ValueError(f"outputs are {tuple(outputs.shape)}, targets {tuple(targets.shape)}")
        return (outputs - targets).square().sum()

    def accuracy(self, outputs: Tensor, targets: Tensor) -> None:
        return None

    def answers(self, targets: Tensor) -> int:
        return len(targets)

    def chance(self, targets: Tensor) -> None:
        return None
