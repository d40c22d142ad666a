"""Find the operations in a graph whose second derivative is not known to be right.

Any of these sends the Hessian to be checked against finite differences. So this list only saves
time, and an operation belongs in it once the tests hold it to finite differences.
"""

import re
from collections.abc import Iterable

from torch import Tensor

from landscape.torch_internals import custom_function_of

_NAMES = """
    AccumulateGrad Add Sub Rsub Mul Div Neg Addcmul Pow Sqrt Rsqrt Exp Log Sin Cos Abs Reciprocal
    Sum Mean Var Where MaskedFill Clamp ClampMin Max Amax Logsumexp
    Mm Bmm Mv Dot Addmm Baddbmm Convolution Embedding
    View UnsafeView ReshapeAlias Alias Clone ToCopy Expand Repeat Permute Transpose T Squeeze
    Unsqueeze Select Slice Split SplitWithSizes Unbind Cat Stack Index IndexSelect Gather Flip Roll
    ConstantPadNd AsStrided CopySlices Copy
    Relu LeakyRelu Hardtanh Hardswish Elu Gelu Silu Sigmoid Tanh Softplus Softmax SafeSoftmax
    LogSoftmax NativeDropout
    NativeBatchNorm CudnnBatchNorm NativeLayerNorm NativeGroupNorm
    MaxPool2DWithIndices AvgPool2D AdaptiveAvgPool2D
    NllLoss NllLoss2D MseLoss BinaryCrossEntropyWithLogits
"""
_KNOWN = frozenset(_NAMES.split())
_OWN_KERNELS = ("landscape.kernels.", "landscape.probing.")


def unknown_operations(losses: Iterable[Tensor]) -> set[str]:
    """Their names. A custom autograd function is unknown, whatever it is called."""
    seen = {loss.grad_fn for loss in losses if loss.grad_fn is not None}
    waiting, unknown = list(seen), set()
    while waiting:
        node = waiting.pop()
        name = re.sub(r"Backwards?\d*$", "", node.name().rpartition("::")[2])
        if custom := custom_function_of(node):
            if not custom.__module__.startswith(_OWN_KERNELS):
                unknown.add(name)
        elif name not in _KNOWN:
            unknown.add(name)
        earlier = {other for other, _ in node.next_functions if other is not None} - seen
        seen |= earlier
        waiting += earlier
    return unknown
