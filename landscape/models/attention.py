"""Self-attention in both directions, with rotary positions (Su et al., 2021)."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from landscape.models.tokens import Tokens

_ROTARY_BASE = 100  # the usual 10,000 would leave most channels unturned along a short line


def attend(qkv: Tensor, tokens: Tokens, heads: int) -> Tensor:
    """From rows of queries, keys and values side by side to rows. No token attends to padding."""
    split = tokens.lines(qkv).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    turned, values = split.split([2, 1])
    queries, keys = _rotated(turned)
    visible = tokens.is_real[:, None, None, :]
    mixed = scaled_dot_product_attention(queries, keys, values.squeeze(0), visible)
    return tokens.rows(mixed.transpose(1, 2).flatten(2))


def _rotated(x: Tensor) -> Tensor:
    """Turn channels i and i + d/2 of (..., length, d) by the angle position × base^(−2i/d)."""
    length, half = x.shape[-2], x.shape[-1] // 2
    position, pair = (torch.arange(n, dtype=x.dtype, device=x.device) for n in (length, half))
    angle = torch.outer(position, _ROTARY_BASE ** (-pair / half))
    cos, sin = angle.cos(), angle.sin()
    return x * torch.cat([cos, cos], 1) + x.roll(half, -1) * torch.cat([-sin, sin], 1)
