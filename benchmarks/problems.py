"""The models and batches on which curvature is timed."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.workload import Workload
from landscape import measure
from landscape.training.device import choose_device


def criterion(outputs: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(outputs.flatten(0, -2), labels.flatten())


def classify(model: nn.Module, batch: Any) -> Tensor:
    return criterion(model(batch[0]), batch[1])


class Problem(NamedTuple):
    model: nn.Module
    batches: list[tuple[Tensor, Tensor]]

    @property
    def weight_bytes(self) -> int:
        return sum(weight.nbytes for weight in self.model.parameters())

    def measure(self, metric: Any) -> Any:
        return measure(self.model, classify, self.batches, {"m": metric}, quiet=True)["m"]


class _Block(nn.Module):
    def __init__(self, width: int, attend: Callable[..., Tensor]) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project, self.attend = nn.Linear(width, width), attend
        wide = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), *wide)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.attention(x).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.project(self.attend(query, key, value).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def _plain_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """The peers cannot differentiate the fused kernel twice."""
    return (query @ key.mT / query.shape[-1] ** 0.5).softmax(-1) @ value


def transformer(
    width: int, depth: int, tokens: tuple[int, int], attend: Any = _plain_attention, steps: int = 0
) -> Problem:
    blocks = (_Block(width, attend) for _ in range(depth))
    model = nn.Sequential(nn.Embedding(128, width), *blocks, nn.Linear(width, 128))
    inputs = torch.randint(128, tokens)
    return _trained(model, [(inputs, (3 * inputs + 1) % 128)], steps)


def large_mlp() -> Problem:
    widths = (2048, 2048, 2048, 2048, 2048, 1536, 128, 10)
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    for layer in layers[::2]:
        nn.init.kaiming_normal_(layer.weight)
    batch = torch.randn(64, widths[0]), torch.randint(10, (64,))
    return _trained(nn.Sequential(*layers[:-1]), [batch], 0)


class _Logits(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, images: Tensor) -> Tensor:
        return self.net(images).logits


def resnet18() -> Problem:
    """With timm's pretrained weights, which come in the order of Transformers' ResNet."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from transformers import ResNetConfig, ResNetForImageClassification

    shape = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
    net = ResNetForImageClassification(ResNetConfig(num_labels=1000, **shape))
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    net.load_state_dict({name: weights[_timm_name(name)] for name in net.state_dict()})
    images = functional.interpolate(torch.randn(4, 3, 8, 8), size=64, mode="bicubic")
    return _trained(_Logits(net), [(images, torch.randint(1000, (4,)))], 0)


def _timm_name(name: str) -> str:
    *path, kind, field = name.split(".")
    if path == ["classifier"]:
        return f"fc.{field}"
    prefix = "conv" if kind == "convolution" else "bn"
    if "embedder" in path:
        return f"{prefix}1.{field}"
    block = f"layer{int(path[3]) + 1}.{path[5]}"
    if path[6] == "shortcut":
        return f"{block}.downsample.{int(prefix == 'bn')}.{field}"
    return f"{block}.{prefix}{int(path[7]) + 1}.{field}"


def small_vgg() -> Problem:
    workload = Workload()
    learner = workload.learner()
    for step in range(100):
        learner.update(step, learner.batches[step])
    textbook = workload.textbook(learner)
    batches = list(zip(textbook.inputs.chunk(4), textbook.labels.chunk(4), strict=True))
    return Problem(textbook.model.eval(), batches)


def _trained(model: nn.Module, batches: list[tuple[Tensor, Tensor]], steps: int) -> Problem:
    device = choose_device("auto")
    batches = [(inputs.to(device), labels.to(device)) for inputs, labels in batches]
    optimizer = torch.optim.Adam(model.to(device).parameters(), 1e-3)
    for _ in range(steps):
        classify(model, batches[0]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return Problem(model.eval(), batches)


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "MLP": large_mlp,
    "ResNet-18": resnet18,
    "small VGG": small_vgg,
    "small transformer": lambda: transformer(64, 4, (8, 32), steps=20),
    "large transformer": lambda: transformer(512, 8, (2, 16)),
    "long transformer": lambda: transformer(
        64, 2, (1, 2048), functional.scaled_dot_product_attention
    ),
}


def problem(name: str) -> Problem:
    torch.manual_seed(0)
    return PROBLEMS[name]()
