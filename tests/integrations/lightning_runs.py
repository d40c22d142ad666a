"""A small Lightning run with much of what real ones have."""

import copy

import lightning.pytorch as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

from tests.integrations.checking import Steps
from tests.probing.loops import seed_all
from tests.probing.naive import random_state


class Examples(TensorDataset):
    """Loading an example draws from the generator that dropout uses."""

    def __init__(self, count=28, noise=0.1):
        generator, self.noise = torch.Generator().manual_seed(0), noise
        inputs = torch.randn(count, 5, generator=generator)
        super().__init__(inputs, torch.randint(3, (count,), generator=generator))

    def __getitem__(self, index):
        inputs, target = super().__getitem__(index)
        return inputs + self.noise * torch.randn(5), target

    def __deepcopy__(self, memo):
        Examples.was_copied = True
        return self

    was_copied = False


class Classifier(pl.LightningModule):
    def __init__(
        self, dropout=0.2, norm=nn.BatchNorm1d, reentrant=None, optimizer=torch.optim.Adam
    ):
        super().__init__()
        self.stem = nn.Linear(5, 6)
        self.body = nn.Sequential(nn.Linear(6, 6), norm(6), nn.Tanh(), nn.Dropout(dropout))
        self.head = nn.Linear(6, 3)
        self.reentrant, self.make_optimizer = reentrant, optimizer
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=3)
        self.collection = torchmetrics.MetricCollection({"all": torchmetrics.CatMetric()})
        self.examples, self.outputs = {"train": Examples()}, []

    def forward(self, inputs):
        hidden = self.stem(inputs).tanh()
        if self.reentrant is None:
            return self.head(self.body(hidden))
        return self.head(checkpoint(self.body, hidden, use_reentrant=self.reentrant))

    def training_step(self, batch, batch_idx):
        logits = self(batch[0])
        loss = nn.functional.cross_entropy(logits, batch[1])
        self.accuracy(logits, batch[1])
        self.collection.update(loss.detach().float())
        self.outputs.append(loss.item())
        self.log("accuracy", self.accuracy, on_step=True, on_epoch=True)
        self.log_dict({"loss": loss}, on_step=True, on_epoch=True)
        if self.logger is not None:
            self.logger.log_metrics({"direct": loss.item()}, self.global_step)
        penalty = 0.01 * (self.global_step + batch_idx) * logits.square().mean()
        return {"loss": loss + penalty, "logits": logits.detach()}

    def validation_step(self, batch):
        self.log("val_loss", nn.functional.cross_entropy(self(batch[0]), batch[1]))

    def configure_optimizers(self):
        optimizer = self.make_optimizer(self.parameters(), lr=0.05)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]


class ListLogger(pl.loggers.Logger):
    name, version = "list", 0

    def __init__(self):
        super().__init__()
        self.rows = []

    def log_metrics(self, metrics, step=None):
        self.rows.append((step, dict(metrics)))

    def log_hyperparams(self, *args, **kwargs):
        pass


class Witness(pl.Callback):
    def __init__(self):
        self.steps = Steps()

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.steps.before_update(module, optimizer)

    def on_train_batch_end(self, trainer, module, *_):
        self.steps.after_update(module)


def fit(*callbacks, make=Classifier, ckpt_path=None, examples=None, batch_size=4, **options):
    """Returns the trainer, with `steps`. An epoch has seven batches."""
    seed_all()
    witness = Witness()
    usual = {
        "accelerator": "cpu",
        "max_epochs": 1,
        "logger": ListLogger(),
        "log_every_n_steps": 1,
        "limit_val_batches": 0,
        "enable_checkpointing": any(isinstance(c, pl.callbacks.Checkpoint) for c in callbacks),
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    trainer = pl.Trainer(callbacks=[witness, *callbacks], **usual | options)
    loader = DataLoader(examples or Examples(), batch_size)
    trainer.fit(make(), loader, loader, ckpt_path=ckpt_path)
    trainer.steps, trainer.random_state = witness.steps, random_state()
    return trainer


def outcome(trainer):
    """All that tracking must leave alone."""
    module = trainer.lightning_module
    logged = [row for row in trainer.logger.rows if not next(iter(row[1])).startswith("landscape/")]
    return copy.deepcopy(
        {
            "weights": module.state_dict(),
            "optimizer": trainer.optimizers[0].state_dict(),
            "logged": logged,
            "callback_metrics": dict(trainer.callback_metrics),
            "metrics": [module.accuracy.metric_state, module.collection["all"].value],
            "outputs": module.outputs,
            "attributes": sorted(vars(module)),
            "progress": trainer.fit_loop.epoch_loop.automatic_optimization.state_dict(),
            "random": trainer.random_state,
        }
    )
