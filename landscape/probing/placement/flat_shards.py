"""This rank's part of one long vector, for the iterations that know nothing of ranks."""

from collections.abc import Callable
from functools import cache
from typing import Any

from torch import Tensor

from landscape.probing.placement.ranks import Ranks
from landscape.torch_internals import without_subclasses

_NUMBER_BY_NUMBER = """
    add sub mul div neg add_ sub_ mul_ div_ __radd__ __rsub__ __rmul__ zeros_like clone to double
    detach __get__
"""
_LOCAL = frozenset(_NUMBER_BY_NUMBER.split())


@cache
def flat_shard_class(ranks: Ranks) -> type[Tensor]:
    class FlatShard(Tensor):
        """Sums and norms are those of the whole vector. What would be wrong is refused."""

        @classmethod
        def __torch_function__(
            cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name, kwargs = getattr(function, "__name__", ""), kwargs or {}
            is_whole = len(args) == 1 and kwargs.keys() <= {"dtype"}
            if name in _LOCAL:
                return super().__torch_function__(function, types, args, kwargs)
            with without_subclasses():
                if name in ("dot", "matmul") or (name == "sum" and is_whole):
                    return ranks.sum(function(*args, **kwargs))
                if name in ("linalg_vector_norm", "vector_norm") and is_whole:
                    return ranks.sum(function(*args, **kwargs).square()).sqrt()
            raise ValueError(
                f"it calls {name} on a flattened vector, of which a rank has one shard"
            )

    return FlatShard


def plain(flat: Tensor) -> Tensor:
    with without_subclasses():
        return flat.as_subclass(Tensor) if type(flat).__name__ == "FlatShard" else flat
