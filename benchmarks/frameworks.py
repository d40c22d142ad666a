"""What tracking adds to a step of Lightning and of the Transformers Trainer, with nothing due."""

import contextlib
import io
import logging
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import torch
import transformers
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.timing import compare, report
from landscape.integrations.lightning import LandscapeCallback
from landscape.integrations.transformers import track

_METRICS = {"loss": lambda probe: probe.loss}
_WARM_UP = 5  # steps; the first is measured
_NEVER_AGAIN = 10**9


class _Net(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = [layer for _ in range(3) for layer in (nn.Linear(width, width), nn.GELU())]
        self.layers = nn.Sequential(*hidden, nn.Linear(width, 2))

    def forward(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": nn.functional.cross_entropy(self.layers(inputs), labels)}


class _Module(lightning.LightningModule):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net, self.ends = net, []

    def training_step(self, batch: Any) -> Tensor:
        return self.net(**batch)["loss"]

    def on_train_batch_end(self, *_: Any) -> None:
        self.ends.append(time.perf_counter())

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters())


class _Clock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.ends.append(time.perf_counter())


def _in_lightning(net: nn.Module, batches: list[Any], path: Path, tracked: bool) -> list[float]:
    callbacks = [LandscapeCallback(_METRICS, _NEVER_AGAIN, path, quiet=True)] if tracked else []
    trainer = lightning.Trainer(
        devices=1,
        max_epochs=1,
        callbacks=callbacks,
        logger=lightning.pytorch.loggers.CSVLogger(path.parent),
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module := _Module(net), DataLoader(batches, batch_size=None))
    return module.ends


def _in_trainer(net: nn.Module, batches: list[Any], path: Path, tracked: bool) -> list[float]:
    arguments = transformers.TrainingArguments(
        str(path.parent),
        num_train_epochs=1,
        per_device_train_batch_size=1,
        save_strategy="no",
        report_to="tensorboard",
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        net, arguments, lambda rows: rows[0], batches, callbacks=[clock := _Clock()]
    )
    if tracked:
        track(trainer, _METRICS, _NEVER_AGAIN, path, quiet=True)
    trainer.train()
    return clock.ends


def _step_seconds(run: Callable[..., list[float]], size: int, steps: int, tracked: bool) -> float:
    torch.manual_seed(0)
    batch = {"inputs": torch.randn(size // 2, size), "labels": torch.randint(2, (size // 2,))}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        ends = run(_Net(size), [batch] * (_WARM_UP + steps), Path(folder, "run.h5"), tracked)
    return (ends[-1] - ends[_WARM_UP - 1]) / steps


def idle_in_frameworks(budget: float) -> None:
    """The added time is taken on a tiny net, as on a real one it would drown in noise."""
    logging.disable(logging.INFO)  # Lightning greets each run
    for name, run in {"Lightning": _in_lightning, "Trainer": _in_trainer}.items():
        tiny, real = (
            compare(*(partial(_step_seconds, run, size, steps, on) for on in (True, False)), budget)
            for size, steps in ((4, 200), (512, 30))
        )
        added = statistics.median(a - b for a, b in zip(tiny.first, tiny.second, strict=True))
        share = added / statistics.median(real.second)
        report(f"{name} with nothing due, logging included", f"{share:.2%}; {added * 1e6:.0f} µs")
        report(f"{name}, unmeasured step of an MLP: tracked / untracked", real)
