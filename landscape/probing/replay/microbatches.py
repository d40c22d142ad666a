"""The batches of a loss, and how each one counts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from torch import Tensor

from landscape.errors import InputError
from landscape.probing.tensors.randomness import RandomState

LossFunction = Callable[[Any, Any], Tensor]


class MicrobatchStart(NamedTuple):
    """How the forward pass of one microbatch began, if it was given during its step."""

    random_state: RandomState | None
    """A data loader may have drawn since the microbatch before."""
    loss_fn: LossFunction


@dataclass(frozen=True)
class Microbatches:
    """The terms of a loss: `loss_fn` on each of the `items`, times its weight."""

    items: Sequence[Any]
    loss_fn: LossFunction
    weights: Sequence[float] | None = None
    """Each one's share of the loss, unless they are equal."""
    starts: Sequence[MicrobatchStart] = ()
    is_data_set: bool = False
    """Whether they are a data set's batches, rather than the parts of one step."""

    def __len__(self) -> int:
        return len(self.items)

    def followed_by(self, batch: Any, weight: float, start: MicrobatchStart) -> "Microbatches":
        """With one more microbatch."""
        weights, starts = [*(self.weights or ()), weight], [*self.starts, start]
        return replace(self, items=[*self.items, batch], weights=weights, starts=starts)

    def wrapped(self, wrap: Callable[[LossFunction], LossFunction]) -> "Microbatches":
        """With `wrap` around each loss function."""
        starts = [start._replace(loss_fn=wrap(start.loss_fn)) for start in self.starts]
        return replace(self, loss_fn=wrap(self.loss_fn), starts=starts)

    def begin(self, index: int) -> LossFunction:
        """Set the generators for a microbatch's forward pass, and return its loss function."""
        if not self.starts:
            return self.loss_fn
        random_state, loss_fn = self.starts[index]
        if random_state is not None:
            random_state.restore()
        return loss_fn

    def share_of_data(self, index: int) -> float:
        """A batch's share of a data set. It is 1 in a step, whose loop scales each loss itself."""
        if not self.is_data_set:
            return 1
        return self.weights[index] if self.weights else 1 / len(self)

    def share(self, index: int, loss: Any) -> Tensor:
        """What the loss of one microbatch adds to the whole."""
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(type(loss))
            raise TypeError(f"loss_fn must return a tensor of one number, not {got}")
        loss = loss.reshape(()) if loss.ndim else loss
        if self.weights is not None:
            return loss * self.weights[index]
        return loss if len(self) == 1 else loss / len(self)


def checked_weights(weights: Any, count: int) -> list[float] | None:
    """The `weights=` of `count` microbatches, as numbers."""
    if weights is None:
        return None
    try:
        numbers = [float(weight) for weight in weights]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or not all(0 <= n < math.inf for n in numbers) or not any(numbers):
        raise InputError(
            f"weights must list each microbatch's share of the loss: {count} in all, none "
            f"negative and not all 0, not {weights!r:.80}"
        )
    return numbers
