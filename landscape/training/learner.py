"""A model with all that it needs to take a training step."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.data import Batches, Dataset, Regression
from landscape.probing.layers import running_statistics
from landscape.training.attributes import Attributes

Batch = tuple[Tensor, Tensor]
_TEST_CHUNK = 250


@dataclass
class Learner:
    """A `model` with its `optimizer`, the `schedule` of that, and the `batches` of a `dataset`."""

    model: nn.Module
    optimizer: Optimizer
    schedule: Callable[[int], float]
    dataset: Dataset
    batches: Batches
    compiled: bool = False
    own_modules: Collection[str] = ()
    """The user's Python modules that it runs."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    """Their state is saved with its own."""
    clip: float | None = None
    """The largest norm of the whole gradient that the optimiser is given."""
    attributes: Attributes = field(init=False)
    _base_lrs: list[float] = field(init=False)
    _forward: Callable[[Tensor], Tensor] = field(init=False)

    def __post_init__(self) -> None:
        self._base_lrs = [group["lr"] for group in self.optimizer.param_groups]
        modules = dict(self.model.named_modules(prefix="model"))
        roots = (
            modules
            | dict(self.model.named_parameters(prefix="model"))
            | {
                "optimizer": self.optimizer,
                "metrics": SimpleNamespace(
                    **{name.replace(".", "_"): m for name, m in self.metrics.items()}
                ),
            }
        )
        self.attributes = Attributes(roots, self.own_modules, self.device)
        # Probes run eagerly, so the step must draw its dropout masks as an eager pass does.
        options: Any = {"fallback_random": True}
        self._forward = torch.compile(self.model, options=options) if self.compiled else self.model

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The loss that `update` trains, for a tracker to measure."""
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
        scores = self._scores(loss.detach(), outputs.detach(), targets)
        if self.clip:
            scores["grad_norm"] = nn.utils.clip_grad_norm_(self.model.parameters(), self.clip)
        self.optimizer.step()
        return scores | {"lr": float(self._base_lrs[0] * factor)}

    @torch.no_grad()
    def test(self, split: str = "test") -> dict[str, Tensor]:
        """Scores on a whole held-out split, in eval mode. Every answer weighs the same."""
        totals: dict[str, Tensor] = {}
        answers, sums = 0, isinstance(self.dataset.task, Regression)  # its loss is no mean
        with self._as_tested():
            for inputs, targets in self.batches.test(_TEST_CHUNK, split):
                outputs = self.model(inputs)
                scores = self._scores(self.dataset.loss(outputs, targets), outputs, targets)
                weight = self.dataset.task.answers(targets)
                answers += weight
                for name, score in scores.items():
                    totals[name] = totals.get(name, 0) + score.double() * (1 if sums else weight)
        return {name: total if sums else total / answers for name, total in totals.items()}

    @contextmanager
    def _as_tested(self) -> Iterator[None]:
        """Eval mode turns noise off, so statistics that were gathered under it no longer fit."""
        with ExitStack() as undo:
            for module in self.model.modules():
                undo.callback(setattr, module, "training", module.training)
            self.model.eval()
            undo.enter_context(
                torch.random.fork_rng([self.device] if self.device.type == "cuda" else [])
            )
            if running_statistics.adds_noise(self.model):
                batches = islice(self.batches.fresh(0), running_statistics.BATCHES)
                outputs = (self.model(inputs) for inputs, _ in batches)
                undo.enter_context(running_statistics.recomputed(self.model, lambda: outputs))
            yield

    def _scores(self, loss: Tensor, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        accuracy = self.dataset.accuracy(outputs, targets)
        return {"loss": loss} if accuracy is None else {"loss": loss, "accuracy": accuracy}
