"""Padded lines as rows of (tokens, channels), the form in which a normaliser gets them."""

import torch
from torch import Tensor


class Tokens:
    """Which positions of a batch of lines become rows: the real ones, then any padding kept."""

    def __init__(self, is_real: Tensor, keep_padding: bool, real: int | None = None) -> None:
        self.is_real = is_real
        self.real = int(is_real.sum()) if real is None else real
        """The number of leading rows that are not padding."""
        order = torch.argsort(~is_real.flatten(), stable=True)
        self._positions = order if keep_padding else order[: self.real]

    def rows(self, lines: Tensor) -> Tensor:
        """From (lines, length, ...) to (tokens, ...)."""
        return lines.flatten(0, 1).index_select(0, self._positions)

    def lines(self, rows: Tensor) -> Tensor:
        """The way back, for all rows or the leading ones. Positions without a row get zeros."""
        empty = rows.new_zeros(self.is_real.numel(), *rows.shape[1:])
        filled = empty.index_copy_(0, self._positions[: len(rows)], rows)
        return filled.unflatten(0, self.is_real.shape)
