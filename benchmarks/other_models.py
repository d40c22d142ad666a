"""The loss band, predictiveness and β on models like our users', in a loop like theirs."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.memory import peak_bytes
from benchmarks.profiles import UNCHECKED_FROM, report_products
from benchmarks.timing import WARM_UP, compare, report, seconds
from landscape import Tracker
from landscape.metrics import BetaSmoothness, GradientPredictiveness, LossLandscape
from landscape.training.device import choose_device

THREE = {"loss": LossLandscape(), "change": GradientPredictiveness(), "beta": BetaSmoothness()}
_KINDS = {"Three metrics": THREE, "Loss band": {"loss": THREE["loss"]}}


def _classify(model: nn.Module, batch: Any) -> Tensor:
    return cross_entropy(model(batch[0]).flatten(0, -2), batch[1].flatten())


@dataclass
class Loop:
    model: nn.Module
    batch: tuple[Tensor, Tensor]
    loss_fn: Callable[[Any, Any], Tensor] = _classify

    def __post_init__(self) -> None:
        device = choose_device("auto")
        self.batch = self.batch[0].to(device), self.batch[1].to(device)
        self.optimizer = torch.optim.SGD(self.model.to(device).train().parameters(), lr=0.01)

    def step(self) -> None:
        self.optimizer.zero_grad()
        self.loss_fn(self.model, self.batch).backward()
        self.optimizer.step()

    @contextmanager
    def measuring(self, metrics: Mapping[str, Any]) -> Iterator[Callable[[], None]]:
        """Gives a function that takes one measured step."""

        def measured_step() -> None:
            with tracker.step(self.batch):
                self.step()

        parts = (self.model, self.optimizer, self.loss_fn, metrics)
        with (
            tempfile.TemporaryDirectory() as folder,
            Tracker(*parts, path=Path(folder, "run.h5"), flush_seconds=60, quiet=True) as tracker,
        ):
            yield measured_step


def _mlp(*widths: int, batch_size: int) -> Loop:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    batch = torch.randn(batch_size, widths[0]), torch.randint(widths[-1], (batch_size,))
    return Loop(nn.Sequential(*layers[:-1]), batch)


def _resnet18() -> Loop:
    from transformers import ResNetConfig, ResNetForImageClassification

    shape = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
    model = ResNetForImageClassification(ResNetConfig(num_labels=10, **shape))
    batch = torch.randn(32, 3, 64, 64), torch.randint(10, (32,))
    return Loop(model, batch, lambda model, batch: model(batch[0], labels=batch[1]).loss)


def _transformer(batch: tuple[int, int] = (4, 64)) -> Loop:
    blocks = (nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(8))
    model = nn.Sequential(nn.Embedding(8000, 512), *blocks, nn.Linear(512, 8000))
    return Loop(model, (torch.randint(8000, batch), torch.randint(8000, batch)))


def _distilgpt2() -> Loop:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.randint(model.config.vocab_size, (2, 64))
    return Loop(model, (tokens, tokens), lambda model, batch: model(batch[0], labels=batch[1]).loss)


LOOPS = {
    "small MLP": lambda: _mlp(784, 256, 256, 10, batch_size=128),
    "ResNet-18": _resnet18,
    "large MLP": lambda: _mlp(4096, 4096, 4096, 4096, 10, batch_size=64),
    "transformer": _transformer,
    "transformer, tiny batch": lambda: _transformer(batch=(2, 8)),
    "distilgpt2": _distilgpt2,
}


def other_model(name: str, budget: float) -> None:
    torch.manual_seed(0)
    loop = LOOPS[name]()
    weights = sum(weight.nbytes for weight in loop.model.parameters())
    title = f"{name}, {weights / 4e6:.1f}M weights"
    for kind, metrics in _KINDS.items():
        with loop.measuring(metrics) as measured_step:
            for _ in range(WARM_UP):
                measured_step()
            outcome = compare(
                lambda: seconds(measured_step) - seconds(loop.step),
                lambda: seconds(loop.step),
                budget,
                warm_up=False,
            )
        report(f"{kind} / one step, {title}", outcome)
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "16384"  # so that freed tensors leave the new process
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        del os.environ["MALLOC_MMAP_THRESHOLD_"]
        extra = fresh.apply(_extra_bytes, (name,))
    report(f"Extra memory / the weights, {title}", f"{extra / weights:.1f}×")


def profile_of_model(name: str) -> None:
    loop = LOOPS[name]()
    report_products(f"A step, {name}", loop.step)
    for kind, metrics in _KINDS.items():
        with loop.measuring(metrics) as measured_step:
            for _ in range(UNCHECKED_FROM):
                measured_step()
            report_products(f"{kind} and a step", measured_step)


def _extra_bytes(name: str) -> int:
    """The peak of a measured step, less that of a plain one."""
    loop, peaks = LOOPS[name](), []
    with loop.measuring(THREE) as measured_step:
        for work in (measured_step, measured_step, loop.step):  # the first loads libraries
            loop.optimizer.zero_grad()
            peaks.append(peak_bytes(work))
    return peaks[1] - peaks[2]
