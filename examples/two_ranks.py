"""Track the global batch's curvature under DDP, on a CPU.

torchrun --nproc-per-node=2 examples/two_ranks.py
"""

import torch
from torch import Tensor, distributed, nn

from landscape import Tracker, open_run
from landscape.metrics import BetaSmoothness, Sharpness


def loss_fn(model: nn.Module, batch: tuple[Tensor, Tensor]) -> Tensor:
    return nn.functional.mse_loss(model(batch[0]), batch[1])


distributed.init_process_group("gloo")
torch.manual_seed(distributed.get_rank())
net = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1))
model = nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
metrics = {"beta": BetaSmoothness(), "sharpness": Sharpness()}

with Tracker(model, optimizer, loss_fn, metrics, every=20, path="two_ranks.h5") as tracker:
    for _ in range(100):
        inputs = torch.randn(64, 8)
        batch = inputs, inputs.sum(1, keepdim=True).sin()
        with tracker.step(batch):
            optimizer.zero_grad()
            loss_fn(model, batch).backward()
            optimizer.step()

if distributed.get_rank() == 0:
    print("sharpness:", open_run("two_ranks.h5")["sharpness"]["largest"])
distributed.destroy_process_group()
