"""A tiny transformer, and padded lines for it."""

import torch

from landscape.data import MaskedBytes
from landscape.data.masking import UNSCORED
from landscape.models import Transformer

PADDING, LENGTHS = 4, (5, 2, 3, 5)


def tiny_transformer(**options):
    return Transformer(PADDING, 5, **{"depth": 1, "width": 8, "heads": 2} | options).double()


def padded_lines(lengths=LENGTHS):
    is_padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
    inputs, targets = torch.randint(PADDING, (2, *is_padding.shape))
    return inputs.masked_fill(is_padding, PADDING), targets.masked_fill(is_padding, UNSCORED)


def fill_in(model, batch):
    return MaskedBytes(0.15, outputs=5).loss(model(batch[0]), batch[1])
