"""Plain forms of the losses of which torch has no second derivative."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_IMPOSSIBLE = -1e30  # as a log-probability; −∞ would make the derivatives NaN


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The forward recursion of Graves et al. (2006), over the targets with blanks between them."""
    if log_probs.ndim == 2:
        lengths = (input_lengths, target_lengths)
        one = ctc_loss(log_probs[:, None], targets[None], *lengths, blank, reduction, zero_infinity)
        return one.reshape(())
    frames, sizes = (
        torch.as_tensor(lengths, device=log_probs.device).reshape(-1).long()
        for lengths in (input_lengths, target_lengths)
    )
    labels = _with_blanks(targets.to(sizes), sizes, blank)
    emitted = log_probs.gather(2, labels.expand(len(log_probs), -1, -1)).clamp_min(_IMPOSSIBLE)
    may_skip = labels != labels.roll(2, 1)
    paths = torch.full_like(emitted[0], _IMPOSSIBLE)
    paths[:, 0] = 0
    for frame, scores in enumerate(emitted):
        before = functional.pad(paths, (2, 0), value=_IMPOSSIBLE)
        ways = [paths, before[:, 1:-1], before[:, :-2].where(may_skip, _IMPOSSIBLE)]
        paths = (torch.stack(ways).logsumexp(0) + scores).where(frame < frames[:, None], paths)
    ends = 2 * sizes[:, None] + torch.tensor([0, 1], device=sizes.device)
    losses = -functional.pad(paths, (1, 0), value=_IMPOSSIBLE).gather(1, ends).logsumexp(1)
    losses = losses.where(losses < -_IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    return _reduced(losses / sizes.clamp_min(1) if reduction == "mean" else losses, reduction)


def _with_blanks(targets: Tensor, sizes: Tensor, blank: int) -> Tensor:
    if targets.ndim == 1:
        targets = torch.nn.utils.rnn.pad_sequence(list(targets.split(sizes.tolist())), True)
    labels = targets.new_full((len(targets), 2 * targets.shape[1] + 1), blank)
    places = torch.arange(targets.shape[1], device=targets.device)
    labels[:, 1::2] = targets.where(places < sizes[:, None], blank)
    return labels


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The multi-class hinge loss."""
    target = target.reshape(*input.shape[:-1], 1)
    hinges = (margin - input.gather(-1, target) + input).relu().scatter(-1, target, 0) ** p
    losses = (hinges if weight is None else hinges * weight[target]).mean(-1)
    return _reduced(losses, reduction)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The multi-label hinge loss."""
    counted = (target >= 0).cumprod(-1)  # the labels end at the first negative one
    labels = target * counted
    is_other = torch.zeros_like(counted).scatter_add(-1, labels, counted) == 0
    hinges = (1 - input.gather(-1, labels)[..., None] + input[..., None, :]).relu()
    return _reduced(
        (hinges * counted[..., None] * is_other[..., None, :]).sum(-2).mean(-1), reduction
    )


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    return losses.mean() if reduction == "mean" else losses.sum() if reduction == "sum" else losses
