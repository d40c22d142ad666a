"""The top Hessian eigenvalues of two pretrained models. Needs timm and transformers."""

import timm
import torch
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoModelForCausalLM, AutoTokenizer

import landscape
from landscape.data import Batches, fashion_sample
from landscape.metrics import Sharpness

resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
# Bundled images with the model's own labels stand in for your data.
images = Batches(fashion_sample(size=64), 4, seed=0)[0][0].repeat(1, 3, 1, 1)
loader = DataLoader(TensorDataset(images, resnet(images).argmax(1)), batch_size=4)


def classify(model, batch):
    return torch.nn.functional.cross_entropy(model(batch[0]), batch[1])


print(landscape.measure(resnet, classify, loader, {"sharpness": Sharpness(top=3)}))

gpt = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
tokens = tokenizer("The valley is narrow, and its floor is nearly flat.", return_tensors="pt")


def predict(model, batch):
    return model(**batch, labels=batch["input_ids"]).loss


print(landscape.measure(gpt, predict, [tokens], {"sharpness": Sharpness()}))
