"""Arithmetic on vectors in parameter space, which are dicts keyed by parameter name."""

from collections.abc import Mapping

import torch
from torch import Tensor

Vector = Mapping[str, Tensor]


def flatten(vector: Vector, like: Vector | None = None) -> Tensor:
    """One long tensor, in the order of `like`'s names."""
    return torch.cat([vector[name].reshape(-1) for name in like or vector])


def unflatten(flat: Tensor, like: Vector) -> dict[str, Tensor]:
    parts = flat.split([tensor.numel() for tensor in like.values()])
    return {name: part.view(like[name].shape) for name, part in zip(like, parts, strict=True)}


def dot(a: Vector, b: Vector) -> Tensor:
    """Summed in float64, where squares of large float32 gradients do not overflow."""
    return torch.stack([(a[name].double() * b[name].double()).sum() for name in a]).sum()


def norm(vector: Vector) -> Tensor:
    parts = [torch.linalg.vector_norm(part, dtype=torch.float64) for part in vector.values()]
    return torch.linalg.vector_norm(torch.stack(parts))


def distance(a: Vector, b: Vector) -> Tensor:
    return norm({name: a[name] - b[name] for name in a})


def cosine(a: Vector, b: Vector) -> Tensor:
    """NaN if either vector is zero."""
    return (dot(a, b) / norm(a) / norm(b)).clamp(-1, 1)
