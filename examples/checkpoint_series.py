"""Follow a small language model through its checkpoints, and draw its curvature by layer.

Needs Transformers. Stop it at any time: the next start goes on with the series in series.h5.
"""

from pathlib import Path
from pydoc_data.topics import topics

import matplotlib.pyplot as plt
import torch
from transformers import GPT2Config, GPT2LMHeadModel

import landscape
from landscape.metrics import HessianTrace, Sharpness

STEPS = (0, 10, 30, 100, 300)
LAYERS = ["transformer.h.*.attn", "transformer.h.*.mlp"]
text = torch.tensor(list("".join(topics.values()).encode()))  # Python's own manual, as bytes
lines = text[: len(text) // 32 * 32].view(-1, 32)


def loss_fn(model, batch):
    return model(batch, labels=batch).loss


def train():
    """Stands in for your own training, or for a published model's checkpoints."""
    torch.manual_seed(0)
    shape = {"n_positions": 32, "n_embd": 32, "n_layer": 3, "n_head": 2}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=256, bos_token_id=0, eos_token_id=0, **shape))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for step in range(STEPS[-1] + 1):
        if step in STEPS:
            model.save_pretrained(f"checkpoints/{step}")
        optimizer.zero_grad()
        loss_fn(model, lines[torch.randint(len(lines), (16,))]).backward()
        optimizer.step()


if not Path(f"checkpoints/{STEPS[-1]}").exists():
    train()

metrics = {
    "sharpness": Sharpness(layers=LAYERS, per_layer=True),
    "trace": HessianTrace(layers=LAYERS, per_layer=True),
}
results = {}
for step in STEPS:
    model = GPT2LMHeadModel.from_pretrained(f"checkpoints/{step}").eval()
    batches = [lines[:: len(lines) // 16]]
    result = landscape.measure(model, loss_fn, batches, metrics, path="series.h5", step=step)
    results[f"step {step}"] = result

landscape.plot(results).savefig("by_depth.png", dpi=150)

rows = landscape.open_run("series.h5")["sharpness"]
figure, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.plot(rows["step"], rows["largest"], "o-", label=[name[12:] for name in rows["layer"]])
ax.set(xlabel="Step", ylabel="Top eigenvalue of the layer's block", yscale="log")
figure.legend(loc="outside right")
figure.savefig("over_training.png", dpi=150)
