"""Let a metric compute with `DTensor`s, without ever waiting for a rank that has failed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch.overrides import TorchFunctionMode

from landscape.probing.placement.ranks import Ranks
from landscape.probing.placement.shards import METADATA, is_sharded
from landscape.results.rows import Labelled
from landscape.torch_internals import replicates_implicitly, tree_any, tree_map

_WITHOUT_EXCHANGE = METADATA | {"detach", "__hash__"}
# Of a sum over shards, torch would read this rank's part alone.
_READING = {"item", "tolist", "numpy", "__float__", "__int__", "__bool__", "__index__", "__array__"}


@contextmanager
def sharded_arithmetic(ranks: Ranks) -> Iterator[None]:
    """A plain tensor counts as the same on every rank, so that a metric may draw a direction."""
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor.experimental import implicit_replication

    if replicates_implicitly(DTensor):  # that context does not nest
        yield
    else:
        with implicit_replication(), _Meeting(ranks):
            yield


def in_full(row: Any) -> Any:
    """A metric's result, with each `DTensor` as a whole tensor."""
    return tree_map(_whole, row)


def _whole(part: Any) -> Any:
    if isinstance(part, Labelled):
        return replace(part, values=in_full(part.values))
    return part.full_tensor() if is_sharded(part) else part


class _Meeting(TorchFunctionMode):
    """Any operation on a `DTensor` may exchange data, so the ranks meet before it."""

    def __init__(self, ranks: Ranks) -> None:
        super().__init__()
        self._ranks = ranks

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        is_exchange = "c10d_functional" in str(getattr(function, "__module__", ""))
        if (is_exchange and name != "wait_tensor") or (
            name not in _WITHOUT_EXCHANGE and tree_any(is_sharded, args)
        ):
            self._ranks.meet(name)
        if name in _READING:
            args = in_full(args)
        return function(*args, **(kwargs or {}))
