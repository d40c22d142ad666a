"""Pad-4 random crops and horizontal flips."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

PADDING = 4


def draw_crops(random: np.random.RandomState, count: int) -> Tensor:
    """One row of (top, left, flipped) for each of `count` images."""
    limits = [2 * PADDING + 1, 2 * PADDING + 1, 2]
    return torch.from_numpy(random.randint(limits, size=(count, 3), dtype=np.int64))


def crop_and_flip(images: Tensor, crops: Tensor) -> Tensor:
    """Pad N × H × W × C images with black, mirror those to be flipped, and crop to H × W."""
    count, height, width, channels = images.shape
    top, left, flipped = crops.unsqueeze(2).unbind(1)
    both = torch.cat([images, images.flip(2)])
    padded = pad(both, (0, 0, PADDING, PADDING, PADDING, PADDING))
    image = torch.arange(count, device=images.device).unsqueeze(1) + count * flipped
    row = image * padded.shape[1] + top + torch.arange(height, device=images.device)
    first_pixel = row * padded.shape[2] + left
    # A crop's row is contiguous, and copying rows is several times faster than indexing pixels.
    row_starting_at = padded.flatten().unfold(0, width * channels, channels)
    return row_starting_at.index_select(0, first_pixel.flatten()).view(images.shape)
