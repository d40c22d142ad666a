"""Track a few steps of fine-tuning distilgpt2, and write distilgpt2.h5.

Needs `pip install transformers`, a 350 MB download, and several GB of memory.
"""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from landscape import Tracker, open_run
from landscape.metrics import ActivationStats, BetaSmoothness, CovariateShift, LossLandscape

NAME = "distilbert/distilgpt2"
TEXTS = [
    ["The loss falls quickly at first.", "A sharp minimum is easy to leave."],
    ["Each layer sees what the last one made.", "Small steps are safe, but slow."],
]
# The embedding is tied to the output layer, so its covariate shift is NaN.
LAYERS = ["transformer.wte", "transformer.h.0.mlp.c_fc", "transformer.h.5.mlp.c_fc"]

torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(NAME).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)


def loss_fn(model, batch):
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    return model(**batch, labels=labels).loss


metrics = {
    "loss": LossLandscape(multiples=(1, 2)),
    "beta": BetaSmoothness(multiples=(1, 2)),
    "shift": CovariateShift(LAYERS),
    "activations": ActivationStats(LAYERS),
}
with Tracker(model, optimizer, loss_fn, metrics, every=2, path="distilgpt2.h5") as tracker:
    for texts in TEXTS:
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        with tracker.step(batch):
            optimizer.zero_grad()
            loss = loss_fn(model, batch)
            loss.backward()
            optimizer.step()
        tracker.log("train", loss=loss)

run = open_run("distilgpt2.h5")
print("training loss", run["train"]["loss"])
print("probed loss  ", run["loss"]["base_loss"], "and along the update", run["loss"]["loss"])
print("β            ", run["beta"]["beta"])
print("shift cosine ", run["shift"]["cosine"])
