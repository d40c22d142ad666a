"""Ghost batch normalisation (Hoffer et al., 2017): BN over smaller groups of the batch."""

import torch
from torch import Tensor
from torch.nn.functional import batch_norm

from landscape.torch_internals import BatchNormBase


class GhostBatchNorm(BatchNormBase):
    """In train mode, each run of `size` consecutive rows has its own mean and variance.

    Rows that are left over join the last group. The running averages move once per call, towards
    the mean of the groups' statistics, so momentum means what it does in BN.
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, channels: int, size: int, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__(channels, eps, momentum)
        self.size = size

    def forward(self, input: Tensor) -> Tensor:
        groups, left_over = divmod(len(input), self.size)
        if not self.training or groups < 2:
            return super().forward(input)
        if left_over:
            regular, last = input.tensor_split([(groups - 1) * self.size])
            parts = [self._normalise(regular, groups - 1), self._normalise(last, 1)]
            output, means, variances = map(torch.cat, zip(*parts, strict=True))
        else:
            output, means, variances = self._normalise(input, groups)
        self.num_batches_tracked.add_(1)
        weight = 1 / int(self.num_batches_tracked) if self.momentum is None else self.momentum
        self.running_mean.lerp_(means.mean(0), weight)
        self.running_var.lerp_(variances.mean(0), weight)
        return output

    def _normalise(self, x: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
        """With the groups side by side as further channels, one call of BN does them all."""
        wide = x.unflatten(0, (groups, -1)).transpose(0, 1).flatten(1, 2)
        means, variances = (self.running_mean.new_zeros(wide.shape[1]) for _ in range(2))
        gamma, beta = self.weight.repeat(groups), self.bias.repeat(groups)
        wide = batch_norm(wide, means, variances, gamma, beta, True, 1.0, self.eps)
        output = wide.unflatten(1, (groups, -1)).transpose(0, 1).flatten(0, 1)
        return output, means.view(groups, -1), variances.view(groups, -1)

    def _check_input_dim(self, input: Tensor) -> None:
        """Any number of axes may follow the channels."""

    def extra_repr(self) -> str:
        return f"{self.num_features}, size={self.size}, eps={self.eps}, momentum={self.momentum}"
