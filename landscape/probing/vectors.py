"""Arithmetic on vectors in parameter space, which are dicts keyed by parameter name.

Sums are taken in float64, where squares of large float32 gradients do not overflow. Vectors are
widened piece by piece, so none is ever copied whole.
"""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

Vector = Mapping[str, Tensor]

_CPU_PIECE, _GPU_PIECE = 2**16, 2**24  # numbers; a CPU's pieces stay in its cache


def flatten(vector: Vector, like: Vector | None = None) -> Tensor:
    """One long tensor, in the order of `like`'s names."""
    return torch.cat([vector[name].reshape(-1) for name in like or vector])


def unflatten(flat: Tensor, like: Vector) -> dict[str, Tensor]:
    parts = flat.split([tensor.numel() for tensor in like.values()])
    return {name: part.view(like[name].shape) for name, part in zip(like, parts, strict=True)}


def dot(a: Vector, b: Vector) -> Tensor:
    pairs = zip(_pieces(a), _pieces(b, like=a), strict=True)
    return _total([x.double() @ y.double() for x, y in pairs])


def norm(vector: Vector) -> Tensor:
    return _total([(wide := x.double()) @ wide for x in _pieces(vector)]).sqrt()


def distance(a: Vector, b: Vector) -> Tensor:
    pairs = zip(_pieces(a), _pieces(b, like=a), strict=True)
    return _total([(gap := x.double() - y) @ gap for x, y in pairs]).sqrt()


def cosine(a: Vector, b: Vector) -> Tensor:
    """NaN if either vector is zero."""
    return (dot(a, b) / norm(a) / norm({name: b[name] for name in a})).clamp(-1, 1)


class Reference:
    """A vector that others are compared with, at the cost of reading each of them once.

    Pieces are summed in their own type and then added in float64, unless they would overflow.
    """

    def __init__(self, vector: Vector) -> None:
        self._vector = vector
        square = _total([x @ x for x in _pieces(vector)])
        self.norm = square.sqrt() if _is_ordinary(square) else norm(vector)

    def distance_and_cosine(self, other: Vector) -> tuple[Tensor, Tensor]:
        gaps, overlaps = [], []
        for x, y in zip(_pieces(other, like=self._vector), _pieces(self._vector), strict=True):
            gaps.append((gap := x - y) @ gap)
            overlaps.append(gap @ y.to(gap.dtype))
        gap, overlap, own = _total(gaps), _total(overlaps), self.norm**2
        # In this form, rounding cancels where it matters most: in a cosine near 1.
        others = own + 2 * overlap + gap
        if _is_ordinary(gap) and _is_ordinary(own) and others > own / 16:
            return gap.sqrt(), ((own + overlap) / (own * others).sqrt()).clamp(-1, 1)
        return distance(self._vector, other), cosine(self._vector, other)


def _is_ordinary(square: Tensor) -> bool:
    """Whether it is far from where float32 overflows or underflows."""
    return 1e-24 < float(square) < 1e36


def _total(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).sum(dtype=torch.float64)


def _pieces(vector: Vector, like: Vector | None = None) -> Iterator[Tensor]:
    """Flat stretches, in the order of `like`: small tensors joined, and large ones split."""
    small, count = [], 0
    for name in like or vector:
        flat = vector[name].reshape(-1)
        size = _CPU_PIECE if flat.is_cpu else _GPU_PIECE
        if flat.numel() > size // 8:
            yield from flat.split(size)
            continue
        small.append(flat)
        if (count := count + flat.numel()) >= size:
            yield torch.cat(small)
            small, count = [], 0
    if small:
        yield torch.cat(small)
