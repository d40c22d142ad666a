"""What the engine asks of a kind of parallelism, with the answers for one process.

To add a kind, subclass `Placement`, and list it in `choice.py`.
"""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from landscape.probing.placement.ranks import ALONE, Ranks


class Placement:
    """Where a model lies. This class is one process, which holds every tensor whole."""

    ranks: Ranks = ALONE
    wrappers: Sequence[nn.Module] = ()
    """Modules around the model that are no part of it, and hold it as their `module`."""
    compute_types: frozenset[torch.dtype] = frozenset()
    """The types to which the wrappers' mixed precision casts the weights."""
    gathers_weights = False
    """Whether a pass, forward and backward, sees only copies that a function mode gathers."""
    has_same_batches = False
    """Whether every rank has the same batches and random numbers, and so the same results."""

    @classmethod
    def of(cls, model: nn.Module) -> Self | None:
        """The model's placement, if it is of this kind."""
        return cls()

    def with_same_batches(self, has_same_batches: bool) -> Self:
        """A copy with that attribute."""
        if has_same_batches == self.has_same_batches:
            return self
        other = copy.copy(self)
        other.has_same_batches = has_same_batches
        return other

    # A metric sees whole tensors, and a pass works on this rank's part of each.

    def local(self, tensor: Tensor) -> Tensor:
        """This rank's part."""
        return tensor

    def from_local(self, part: Tensor, like: Tensor) -> Tensor:
        """The inverse of `local`."""
        return part

    def laid_out(self, tensor: Tensor, like: Tensor) -> Tensor:
        """A tensor of a parameter's shape, spread over the ranks as that parameter is."""
        return tensor

    def local_like(self, tensor: Tensor, like: Tensor) -> Tensor:
        """`local` after `laid_out`."""
        return tensor

    def sum_of_parts(self, own: Tensor) -> Tensor:
        """A sum over a whole tensor, from that over this rank's part."""
        return own

    def in_full(self, row: Any) -> Any:
        """A metric's result, as ordinary tensors."""
        return row

    def arithmetic(self) -> AbstractContextManager[None]:
        """A block in which metrics may compute with the tensors that they are given."""
        return nullcontext()

    # Saving the model's state.

    def settle(self) -> None:
        """Leave the model as it is between two steps."""

    def sync_buffers(self, copies: Callable[[], Sequence[Tensor]]) -> None:
        """Give these copies of the buffers the values that the next forward pass will."""

    def owns_hook(self, hook: Any) -> bool:
        """Whether a module's hook belongs to the parallelism, so that passes leave it out."""
        return False

    # A pass.

    def stand_ins(
        self, parts: Mapping[int, Tensor], live: Mapping[int, Any]
    ) -> Mapping[int, Tensor]:
        """What the modules hold in place of the `live` parameters."""
        return parts

    def whole_weights(self, arguments: Any) -> Any:
        """The arguments of an operation, with the weight itself for each of those stand-ins."""
        return arguments

    def bypassed(self) -> AbstractContextManager[None]:
        """A block in which the model runs without its wrappers, whose state stays as it is."""
        return nullcontext()

    def mean(self, own: Tensor) -> Tensor:
        """The mean of the ranks' losses."""
        return own if self.has_same_batches else self.ranks.mean(own)

    def mean_vector(self, own: dict[str, Tensor], live: Mapping[str, Any]) -> dict[str, Tensor]:
        """The mean of the ranks' gradients or products."""
        return own if self.has_same_batches else self.ranks.means(own)

    def pooled(self, sketches: dict[str, Tensor], are_means: bool = True) -> dict[str, Tensor]:
        """The sketches of the ranks' mean gradient, from those of this rank's."""
        if self.ranks.count == 1:
            return sketches
        everyones = self.ranks.each({name: part.cpu() for name, part in sketches.items()})
        names = dict.fromkeys(name for theirs in everyones for name in theirs)
        return {
            name: self._joined([theirs[name] for theirs in everyones if name in theirs], are_means)
            for name in names
        }

    def _joined(self, sketches: list[Tensor], are_means: bool) -> Tensor:
        return sketches[0] if are_means else torch.stack(sketches).sum(0) / self.ranks.count


def compute_types_in(policies: Iterable[Any]) -> frozenset[torch.dtype]:
    """The types that these policies of mixed precision name."""
    kinds = (getattr(p, name, None) for p in policies for name in ("param_dtype", "reduce_dtype"))
    return frozenset(kind for kind in kinds if kind is not None)
