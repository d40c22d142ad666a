"""torch's group normalisation, kept exact on channels_last images."""

import torch
from torch import Tensor, nn

from landscape.errors import InputError


class ImageGroupNorm(nn.GroupNorm):
    """One group is layer normalisation, and one group per channel is instance normalisation."""

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[1:].numel() == self.num_groups:
            raise InputError("a group of one value normalises to 0; use larger groups or images")
        # The channels_last kernel takes the variance as mean x² − (mean x)², which loses every
        # digit on a nearly constant channel.
        output = super().forward(input.contiguous())
        return output.contiguous(memory_format=torch.channels_last) if input.ndim == 4 else output
