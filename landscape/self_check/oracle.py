"""What the metrics of a learner's first step should be, by plain autograd and without a probe."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from landscape.training.learner import Learner


def flat(tensors: Iterable[Tensor]) -> Tensor:
    """The tensors as one vector."""
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def gradient(learner: Learner, model: nn.Module, *, graph: bool = False) -> tuple[Tensor, Tensor]:
    """The loss of the first batch, and its gradient."""
    loss = learner.loss(model, learner.batches[0])
    return loss.detach(), flat(torch.autograd.grad(loss, [*model.parameters()], create_graph=graph))


def along_the_gradient(learner: Learner, multiples: Sequence[float]) -> dict[str, Tensor]:
    """The loss at w − m·lr·g, ‖∇L − g‖ there, and that divided by the distance."""
    _, g = gradient(learner, learner.model)
    lr = learner.optimizer.param_groups[0]["lr"]
    rows = []
    for multiple in multiples:
        moved = copy.deepcopy(learner.model)
        steps = (multiple * lr * g).split([weight.numel() for weight in moved.parameters()])
        for weight, step in zip(moved.parameters(), steps, strict=True):
            weight.data -= step.view(weight.shape)
        loss, there = gradient(learner, moved)
        change = (there - g).norm()
        rows.append(torch.stack([loss, change, change / (multiple * lr * g.norm())]))
    return dict(zip(("loss", "difference", "ratio"), torch.stack(rows).T, strict=True))


def sharpness(learner: Learner) -> float:
    """The Hessian's largest eigenvalue, by ARPACK."""
    with sdpa_kernel(SDPBackend.MATH):  # the others have no second derivative
        _, g = gradient(learner, learner.model, graph=True)

    def product(vector: np.ndarray) -> np.ndarray:
        weights, direction = [*learner.model.parameters()], torch.tensor(vector)
        return flat(torch.autograd.grad(g, weights, direction, retain_graph=True)).numpy()

    hessian = LinearOperator((len(g), len(g)), product, dtype=np.float64)
    start = np.random.default_rng(0).normal(size=len(g))
    return float(eigsh(hessian, 1, which="LA", v0=start, tol=1e-8, return_eigenvectors=False)[0])


def shift_of_the_head(learner: Learner) -> Tensor:
    """How far the gradient of the last layer's weight moves when all the others are updated.

    This takes the learner's first step.
    """
    head = learner.model.get_submodule("head")
    before = copy.deepcopy(head.state_dict())
    learner.update(0, batch := learner.batches[0])
    head.load_state_dict(before)
    weight = head.get_parameter("weight")
    (shifted,) = torch.autograd.grad(learner.loss(learner.model, batch), weight)
    assert weight.grad is not None
    return (shifted - weight.grad).norm()
