"""Small networks that between them reach the kernels whose behaviour depends on the hardware."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from landscape import models
from landscape.data import Batches, Dataset, fashion_sample, text
from landscape.training.device import prepare_device, seed_everything
from landscape.training.learner import Learner

_BATCH_SIZE = 8
_images, _lines = cache(fashion_sample), cache(lambda: text(length=16))


def _vgg(data: Dataset, random: bool) -> nn.Module:
    noise, dropout = (models.Noise, 0.1) if random else (None, 0)
    return models.vgg(
        data.input_shape, width=2, norm=models.batch_norm, noise=noise, dropout=dropout
    )


def _transformer(data: Dataset, random: bool) -> nn.Module:
    noise = models.Noise if random else None
    return models.Transformer(
        data.padding_token, depth=1, width=16, heads=2, norm=models.layer_norm, noise=noise
    )


class _Recurrent(nn.Module):
    """Reads an image as a sequence of seven strips."""

    def __init__(self, data: Dataset, random: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4 * 28, 8, num_layers=2, dropout=0.2 * random, batch_first=True)
        self.head = nn.Linear(8, data.outputs)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.lstm(images.reshape(len(images), 7, -1))[0][:, -1])


def _smooth(data: Dataset, random: bool) -> nn.Module:
    """Wide enough for tensor cores, and without kinks, which would magnify a rounding error."""
    layers: list[nn.Module] = []
    for inputs in (data.input_shape[0], 32):
        layers += [nn.Conv2d(inputs, 32, 3, 2, 1, bias=False), nn.BatchNorm2d(32), nn.Tanh()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 7 * 7, data.outputs))


def _attention(data: Dataset, random: bool) -> nn.Module:
    """Reads an image as a sequence of rows, with torch's own attention."""
    block = nn.TransformerEncoderLayer(32, 2, 32, 0.3 * random, "gelu", batch_first=True)
    rows = [nn.Flatten(1, 2), nn.Linear(28, 32)]
    return nn.Sequential(*rows, block, nn.Flatten(), nn.Linear(28 * 32, data.outputs))


_NETWORKS: dict[str, Callable[[Dataset, bool], nn.Module]] = {
    "VGG": _vgg,
    "transformer": _transformer,
    "LSTM": _Recurrent,
    "smooth CNN": _smooth,
    "attention": _attention,
}


def build_learner(
    network: str, device: torch.device, dtype: torch.dtype = torch.float32, *, random: bool = True
) -> Learner:
    """Set up as `landscape run` does it. `random` adds dropout, noise and augmentation."""
    is_text = network == "transformer"
    data = _lines() if is_text else _images()
    seed_everything(0, 0)
    model = _NETWORKS[network](data, random).to(device, dtype)
    prepare_device(device, deterministic=True, model=model)
    optimizer = (
        torch.optim.Adam(model.parameters(), lr=0.01)
        if is_text
        else torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    )
    batches = Batches(data, _BATCH_SIZE, 0, random and not is_text, device, dtype)
    return Learner(model, optimizer, lambda step: 1, data, batches)
