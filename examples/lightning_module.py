"""Track the sharpness of a Lightning module, and write lightning.h5.

Needs the extra `lightning`. The measurements also reach Lightning's logger, in lightning_logs/.
"""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from landscape import open_run
from landscape.integrations.lightning import LandscapeCallback
from landscape.metrics import BetaSmoothness, Sharpness


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.Tanh(), nn.Linear(32, 2))

    def training_step(self, batch):
        inputs, targets = batch
        loss = nn.functional.cross_entropy(self.net(inputs), targets)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


lightning.seed_everything(0)
points = torch.randn(1024, 8)
is_outside = (points.norm(dim=1) > 2.7).long()
loader = DataLoader(TensorDataset(points, is_outside), batch_size=64, shuffle=True)

metrics = {"sharpness": Sharpness(), "beta": BetaSmoothness()}
callback = LandscapeCallback(metrics, every=20, path="lightning.h5")
trainer = lightning.Trainer(
    max_epochs=20, accumulate_grad_batches=2, log_every_n_steps=4, callbacks=[callback]
)
trainer.fit(Classifier(), loader)

rows = open_run("lightning.h5")["sharpness"]
for step, largest in zip(rows["step"], rows["largest"], strict=True):
    print(f"step {step}: sharpness {largest.item():.3g}")
