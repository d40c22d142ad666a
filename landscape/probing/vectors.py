"""Arithmetic on vectors in parameter space, which are dicts keyed by parameter name.

Sums are taken in float64, where squares of large float32 gradients do not overflow. Vectors are
widened piece by piece, so none is ever copied whole.
"""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

Vector = Mapping[str, Tensor]

_CPU_PIECE, _GPU_PIECE = 2**15, 2**23  # numbers; a CPU's pieces stay in its cache


def flatten(vector: Vector, like: Vector | None = None) -> Tensor:
    """One long tensor, in the order of `like`'s names."""
    return torch.cat([vector[name].reshape(-1) for name in like or vector])


def unflatten(flat: Tensor, like: Vector) -> dict[str, Tensor]:
    parts = flat.split([tensor.numel() for tensor in like.values()])
    return {name: part.view(like[name].shape) for name, part in zip(like, parts, strict=True)}


def dot(a: Vector, b: Vector) -> Tensor:
    return _total([x @ y for x, y in _pieces(a, b)])


def norm(vector: Vector) -> Tensor:
    return _total([x @ x for (x,) in _pieces(vector)]).sqrt()


def distance(a: Vector, b: Vector) -> Tensor:
    return _total([(gap := x - y) @ gap for x, y in _pieces(a, b)]).sqrt()


def cosine(a: Vector, b: Vector) -> Tensor:
    """NaN if either vector is zero."""
    return distance_and_cosine(a, b)[1]


def distance_and_cosine(
    a: Vector, b: Vector, norm_of_b: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Both from one reading of the vectors."""
    sums = []
    for x, y in _pieces(a, b):
        sums += [(gap := x - y) @ gap, x @ y, x @ x]
    gaps, products, squares = torch.stack(sums).view(-1, 3).sum(0)
    if norm_of_b is None:
        norm_of_b = norm({name: b[name] for name in a})
    return gaps.sqrt(), (products / squares.sqrt() / norm_of_b).clamp(-1, 1)


def _total(terms: list[Tensor]) -> Tensor:
    return terms[0] if len(terms) == 1 else torch.stack(terms).sum()


def _pieces(*vectors: Vector) -> Iterator[list[Tensor]]:
    """Matching stretches of the vectors in float64: small tensors joined, and large ones split."""
    small: list[list[Tensor]] = []
    count = 0
    for name, first in vectors[0].items():
        flat = [vector[name].reshape(-1) for vector in vectors]
        size = _CPU_PIECE if first.is_cpu else _GPU_PIECE
        if first.numel() > size:
            for parts in zip(*(part.split(size) for part in flat), strict=True):
                yield [part.double() for part in parts]
            continue
        small.append(flat)
        if (count := count + first.numel()) >= size:
            yield [torch.cat(parts).double() for parts in zip(*small, strict=True)]
            small, count = [], 0
    if small:
        yield [torch.cat(parts).double() for parts in zip(*small, strict=True)]
