"""Arithmetic on vectors in parameter space, which are dicts keyed by parameter name.

Sums are taken in float64, where squares of large float32 gradients do not overflow. Vectors are
widened piece by piece, so none is ever copied whole. Under `fully_shard`, sums are over all ranks.
"""

import math
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from landscape.probing.placement.base import Placement
from landscape.probing.placement.choice import placement_of_tensor

Vector = Mapping[str, Tensor]

_CPU_PIECE, _GPU_PIECE = 2**16, 2**24  # numbers; a CPU's pieces stay in its cache


def flatten(vector: Vector, like: Vector | None = None) -> Tensor:
    """This rank's parts as one long tensor, in the order of `like`'s names."""
    return torch.cat([part.reshape(-1) for part in _local_parts(vector, like)])


def unflatten(flat: Tensor, like: Vector) -> dict[str, Tensor]:
    """Views of one long tensor, with the names and shapes of `like`."""
    placement = _placement(like)
    shapes = [placement.local(tensor).shape for tensor in like.values()]
    parts = flat.split([shape.numel() for shape in shapes])
    return {
        name: placement.from_local(part.view(shape), like[name])
        for name, part, shape in zip(like, parts, shapes, strict=True)
    }


def checked_vector(vector: Vector, params: Vector) -> dict[str, Tensor]:
    """A user's vector, with the types, devices and placement of the `params` that it names."""
    for name, part in vector.items():
        if name not in params:
            raise ValueError(f"{name!r} is not one of the trained parameters")
        if part.shape != (shape := params[name].shape):
            raise ValueError(f"{name!r} has shape {tuple(shape)}, not {tuple(part.shape)}")
    placement = _placement(params)
    return {
        name: placement.laid_out(part.to(params[name].device, params[name].dtype), params[name])
        for name, part in vector.items()
    }


def dot(a: Vector, b: Vector) -> Tensor:
    """The inner product, over the parameters that `a` names."""
    pairs = zip(_pieces(a), _pieces(b, like=a), strict=True)
    return _total([x.double() @ y.double() for x, y in pairs], a)


def norm(vector: Vector) -> Tensor:
    """The ℓ2 norm."""
    return _total([(wide := x.double()) @ wide for x in _pieces(vector)], vector).sqrt()


def distance(a: Vector, b: Vector) -> Tensor:
    """‖a − b‖₂, over the parameters that `a` names."""
    pairs = zip(_pieces(a), _pieces(b, like=a), strict=True)
    return _total([(gap := x.double() - y) @ gap for x, y in pairs], a).sqrt()


def cosine(a: Vector, b: Vector) -> Tensor:
    """The cosine between two vectors, or NaN if either is zero."""
    return (dot(a, b) / norm(a) / norm({name: b[name] for name in a})).clamp(-1, 1)


def distance_after_step(
    start: Vector, direction: Vector, by: float, end: Vector, stored: torch.dtype
) -> float:
    """‖start + by · direction − end‖₂, with that sum rounded to the type `stored`."""
    squares, scratch = [], _Scratch()
    for w, d, there in zip(*(_pieces(v, like=start) for v in (start, direction, end)), strict=True):
        meant = torch.add(w, d, alpha=by, out=scratch.like(w))
        gap = (meant if stored == w.dtype else meant.to(stored).to(w.dtype)).sub_(there)
        squares.append(gap @ gap)
    return float(_total(squares, start).sqrt())


class _Scratch:
    """One piece of memory for many differences, since fresh memory costs more than their sums."""

    def __init__(self) -> None:
        self._piece: Tensor | None = None

    def like(self, piece: Tensor) -> Tensor:
        own = self._piece
        if own is None or own.shape != piece.shape or own.dtype != piece.dtype:
            own = self._piece = torch.empty_like(piece)
        return own


class Baseline:
    """A vector that others are compared with, at the cost of reading each of them once.

    Pieces are summed in their own type and then added in float64, unless they would overflow.
    """

    def __init__(self, vector: Vector) -> None:
        self._vector, self._pieces = vector, list(_pieces(vector))
        square = float(_total([x @ x for x in self._pieces], vector))
        self.norm = math.sqrt(square) if _is_ordinary(square) else float(norm(vector))

    def distance_and_cosine(self, other: Vector) -> tuple[float, float]:
        """The distance from this vector to `other`, and the cosine between them."""
        sums, scratch = [], _Scratch()
        for x, y in zip(_pieces(other, like=self._vector), self._pieces, strict=True):
            gap = torch.sub(x, y, out=scratch.like(y))
            sums += [gap @ gap, gap @ y]
        both = torch.stack(sums).view(-1, 2).sum(0, dtype=torch.float64)
        square, overlap = _placement(self._vector).sum_of_parts(both).tolist()
        own = self.norm * self.norm
        # In this form, rounding cancels where it matters most: in a cosine near 1.
        others = own + 2 * overlap + square
        if _is_ordinary(square) and _is_ordinary(own) and others > own / 16:
            return math.sqrt(square), max(-1.0, min(1.0, (own + overlap) / math.sqrt(own * others)))
        return float(distance(self._vector, other)), float(cosine(self._vector, other))


def _is_ordinary(square: float) -> bool:
    """Whether it is far from where float32 overflows or underflows."""
    return 1e-24 < square < 1e36


def _total(terms: list[Tensor], vector: Vector) -> Tensor:
    return _placement(vector).sum_of_parts(torch.stack(terms).sum(dtype=torch.float64))


def _placement(vector: Vector) -> Placement:
    return placement_of_tensor(next(iter(vector.values())))


def _local_parts(vector: Vector, like: Vector | None) -> Iterator[Tensor]:
    placement = _placement(like := like or vector)
    return (placement.local_like(vector[name], part) for name, part in like.items())


def _pieces(vector: Vector, like: Vector | None = None) -> Iterator[Tensor]:
    """Flat stretches, in the order of `like`: small tensors joined, and large ones split."""
    small, count = [], 0
    for part in _local_parts(vector, like):
        flat = part if part.ndim == 1 else part.reshape(-1)
        size = _CPU_PIECE if flat.is_cpu else _GPU_PIECE
        if flat.numel() > size // 8:
            yield from flat.split(size) if flat.numel() > 4 * size else [flat]
            continue
        small.append(flat)
        if (count := count + flat.numel()) >= size:
            yield torch.cat(small)
            small, count = [], 0
    if small:
        yield torch.cat(small)
