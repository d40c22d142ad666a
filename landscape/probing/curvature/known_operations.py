"""Find the operations in a graph whose second derivative is not known to be right.

Any of these sends the Hessian to be checked against finite differences. So this list only saves
time, and an operation belongs in it once the tests hold it to finite differences.
"""

import re

from torch import Tensor

from landscape.probing.tensors.graphs import is_users_function, nodes_of, operation_of
from landscape.torch_internals import custom_function_of, output_bytes_of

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
_VIEWS = re.compile("AccumulateGrad|T|.*View|Transpose|Permute|Expand|Select|Slice|.*queeze")


def unknown_operations(loss: Tensor) -> set[str]:
    """The names of the loss's operations that are not in the list, and of users' functions."""
    return {
        "the function " * is_users_function(node) + operation_of(node)
        for node in nodes_of(loss)
        if is_users_function(node) or not (custom_function_of(node) or operation_of(node) in _KNOWN)
    }


def graph_bytes(loss: Tensor) -> int:
    """Roughly the memory that the graph of the loss's gradient keeps."""
    made = (node for node in nodes_of(loss) if not _VIEWS.fullmatch(operation_of(node)))
    return 2 * sum(map(output_bytes_of, made))
