"""Batch normalisation of images."""

import torch
from torch import Tensor, nn

from landscape.kernels.batch_norm import batch_norm


class ImageBatchNorm(nn.BatchNorm2d):
    """`nn.BatchNorm2d`, but trained on a CPU through a kernel with accurate sums."""

    def forward(self, input: Tensor) -> Tensor:
        eager_on_cpu = input.is_cpu and not torch.compiler.is_compiling()
        ordinary = input.dtype == self.weight.dtype and input.numel() > input.shape[1]
        if not (self.training and eager_on_cpu and ordinary):
            return super().forward(input)
        assert self.num_batches_tracked is not None
        seen = self.num_batches_tracked.add_(1)
        momentum = 1 / int(seen) if self.momentum is None else self.momentum
        running = (self.running_mean, self.running_var)
        return batch_norm(input, *running, self.weight, self.bias, momentum, self.eps)
