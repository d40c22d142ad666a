"""A model with all that it needs to take a training step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.data import Batches, Dataset

Batch = tuple[Tensor, Tensor]
_TEST_CHUNK = 250


@dataclass
class Learner:
    model: nn.Module
    optimizer: Optimizer
    schedule: Callable[[int], float]
    dataset: Dataset
    batches: Batches
    compiled: bool = False
    _base_lrs: list[float] = field(init=False)
    _forward: Callable[[Tensor], Tensor] = field(init=False)

    def __post_init__(self) -> None:
        self._base_lrs = [group["lr"] for group in self.optimizer.param_groups]
        self._forward = torch.compile(self.model) if self.compiled else self.model

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        inputs, targets = batch
        return self.dataset.loss(model(inputs), targets)

    def update(self, step: int, batch: Batch) -> dict[str, Any]:
        """Take one step, and return its row of `/train`. Nothing here waits for a GPU."""
        factor = self.schedule(step)
        for group, lr in zip(self.optimizer.param_groups, self._base_lrs, strict=True):
            group["lr"] = lr * factor
        inputs, targets = batch
        self.optimizer.zero_grad()
        outputs = self._forward(inputs)
        loss = self.dataset.loss(outputs, targets)
        loss.backward()
        self.optimizer.step()
        scores = self._scores(loss.detach(), outputs.detach(), targets)
        return scores | {"lr": float(self._base_lrs[0] * factor)}

    @torch.no_grad()
    def test(self) -> dict[str, Tensor]:
        """Scores on the whole test split, in eval mode. Every answer weighs the same."""
        assert self.dataset.test is not None
        modes = {module: module.training for module in self.model.modules()}
        totals: dict[str, Tensor] = {}
        answers = 0
        self.model.eval()
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            for inputs, targets in self.batches.test(_TEST_CHUNK):
                outputs = self.model(inputs)
                scores = self._scores(self.dataset.loss(outputs, targets), outputs, targets)
                weight = self.dataset.task.answers(targets)
                answers += weight
                for name, score in scores.items():
                    totals[name] = totals.get(name, 0) + score.double() * weight
        for module, mode in modes.items():
            module.training = mode
        return {name: total / answers for name, total in totals.items()}

    def _scores(self, loss: Tensor, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        accuracy = self.dataset.accuracy(outputs, targets)
        return {"loss": loss} if accuracy is None else {"loss": loss, "accuracy": accuracy}
