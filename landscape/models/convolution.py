"""The 3 × 3 convolution of the built-in nets."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


class Conv3x3(nn.Conv2d):
    """`nn.Conv2d` with a padding of 1, and a faster way to the same sums on 2 × 2 images."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or input.shape[2:] != (2, 2) or self.stride != (1, 1):
            return super().forward(input)
        # Five of each pixel's nine taps fall on padding. One dense matrix skips them.
        taps = self.weight.permute(0, 2, 3, 1)
        windows = [taps[:, 1 - i : 3 - i, 1 - j : 3 - j] for i in (0, 1) for j in (0, 1)]
        matrix = torch.stack(windows).view(4 * self.out_channels, -1)
        bias = None if self.bias is None else self.bias.repeat(4)
        pixels = linear(input.permute(0, 2, 3, 1).flatten(1), matrix, bias)
        return pixels.view(-1, 2, 2, self.out_channels).permute(0, 3, 1, 2)
