"""How many tokens of a batch are not padding, known without waiting for its device.

That number is a shape inside the transformer. `Batches` knows it on the host, and notes it here.
"""

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from landscape.torch_internals import version_of

_noted = WeakTensorKeyDictionary()


def note_real_tokens(lines: Tensor, padding_token: int, count: int) -> None:
    if not lines.is_inference():  # those have no version, which is what shows an edit
        _noted[lines] = (padding_token, version_of(lines), count)


@torch.compiler.disable
def real_tokens(lines: Tensor, padding_token: int) -> int:
    """Counted on the device, unless it was noted and the tensor has not been edited since."""
    if (note := _noted.get(lines)) and note[:2] == (padding_token, version_of(lines)):
        return note[2]
    return int((lines != padding_token).sum())
