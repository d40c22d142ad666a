"""The toolkit's side: its own learner and tracker, on images of CIFAR-10's shape."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks.baseline import Textbook, textbook_vgg
from landscape import Measure, Tracker
from landscape.data import Batches, Dataset, fashion_sample, images
from landscape.models import Noise, batch_norm, vgg
from landscape.probing import Metric
from landscape.training.device import choose_device, prepare_device
from landscape.training.learner import Learner

LR = 0.1


@dataclass(frozen=True)
class Workload:
    depth: int = 11
    width: int = 8
    batch_size: int = 128
    dtype: torch.dtype = torch.float32

    def __str__(self) -> str:
        return f"VGG-{self.depth}, width {self.width}"

    def learner(self, noise: bool = False, compiled: bool = False) -> Learner:
        device, dataset = choose_device("auto"), _colour_images()
        prepare_device(device, deterministic=True)
        torch.manual_seed(0)
        model = vgg((3, 32, 32), 10, self.depth, self.width, batch_norm, Noise if noise else None)
        model.to(device, self.dtype)
        batches = Batches(dataset, self.batch_size, seed=0, device=device, dtype=self.dtype)
        optimizer = torch.optim.SGD(model.parameters(), lr=LR)
        return Learner(model, optimizer, lambda step: 1, dataset, batches, compiled)

    def textbook(self, like: Learner) -> Textbook:
        return Textbook(textbook_vgg(self.depth, self.width, like.model), like.batches[0], LR)


@contextmanager
def tracking(
    learner: Learner, metrics: Mapping[str, Metric | Measure], every: int = 1
) -> Iterator[Tracker]:
    """As `landscape run` tracks."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Tracker(
            learner.model,
            learner.optimizer,
            learner.loss,
            metrics,
            every,
            Path(folder, "run.h5"),
            flush_seconds=5,
            quiet=True,
            reuse_step=not learner.compiled,
        ) as tracker,
    ):
        yield tracker


def _colour_images() -> Dataset:
    """Three shifted copies of each bundled image: real structure, with no download."""
    sample = fashion_sample().train
    grey = np.pad(sample.inputs[:2048, 0].numpy(), ((0, 0), (2, 2), (2, 2)))
    colour = np.stack([np.roll(grey, shift, axis=2) for shift in (-1, 0, 1)], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "images.npz")
        np.savez(path, x_train=colour, y_train=sample.targets[:2048].numpy())
        return images(str(path))
