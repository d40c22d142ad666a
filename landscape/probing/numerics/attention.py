"""Attention in operations that can be differentiated twice."""

import math
from typing import Any

import torch
from torch import Tensor

from landscape.torch_internals import math_attention


def attention_and_weights(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> tuple[Tensor, Tensor]:
    """Attention and its weights on the math backend, which `sdpa_kernel` sets for all threads."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = query.new_zeros(attn_mask.shape).masked_fill(~attn_mask, -math.inf)
    return math_attention(query, key, value, attn_mask, dropout_p, is_causal, **options)
