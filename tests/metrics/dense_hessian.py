"""Small smooth nets in float64, and their derivatives worked out without the toolkit."""

import copy
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy

from landscape.models import Noise
from landscape.probing import probe_at

DRAWS = 7  # the seed of the step's dropout and noise


def classify(model, batch):
    return cross_entropy(model(batch[0]), batch[1])


def probe_of(model, batches, loss_fn=classify, lr=0.1, step=0):
    optimizer = torch.optim.SGD(model.parameters(), lr=lr)
    torch.manual_seed(DRAWS)
    return probe_at(model, loss_fn, batches, optimizer, step=step)


def quadratic(eigenvalues, at=1.0, step=0):
    """A probe of ½ Σ λᵢwᵢ², whose Hessian is diagonal."""
    eigenvalues = torch.as_tensor(eigenvalues)
    model = nn.ParameterDict({"w": torch.ones_like(eigenvalues) * at})
    return probe_of(model, [eigenvalues], lambda m, h: (h * m["w"] ** 2).sum() / 2, step=step)


class Attention(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.attention = nn.MultiheadAttention(2, 1, dropout, batch_first=True)

    def forward(self, x):
        tokens = x.view(len(x), -1, 2)
        return self.attention(tokens, tokens, tokens, need_weights=False)[0].flatten(1)


MIDDLES = {
    "plain": lambda: [],
    "batch_norm": lambda: [nn.BatchNorm1d(4)],
    "layer_norm": lambda: [nn.LayerNorm(4)],
    "dropout": lambda: [nn.BatchNorm1d(4), nn.Dropout(0.3)],
    "noise": lambda: [nn.BatchNorm1d(4), Noise()],
    "attention": lambda: [Attention(0.0)],
    "attention_dropout": lambda: [Attention(0.3)],
}


@dataclass
class Problem:
    model: nn.Module
    batches: list

    def probe(self, **options):
        return probe_of(self.model, self.batches, **options)

    @property
    def weights(self):
        return nn.utils.parameters_to_vector(self.model.parameters()).detach()

    def gradient(self, weights):
        model = copy.deepcopy(self.model)
        nn.utils.vector_to_parameters(weights, model.parameters())
        torch.manual_seed(DRAWS)
        with sdpa_kernel(SDPBackend.MATH):
            loss = sum(classify(model, batch) for batch in self.batches) / len(self.batches)
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())])

    def product(self, vector, h=1e-6):
        """By central differences."""
        ahead, behind = (self.gradient(self.weights + s * h * vector) for s in (1, -1))
        return (ahead - behind) / (2 * h)

    @cached_property
    def hessian(self):
        columns = torch.stack([self.product(e) for e in torch.eye(len(self.weights)).double()])
        return ((columns + columns.T) / 2).numpy()

    @property
    def eigenvalues(self):
        return np.linalg.eigvalsh(self.hessian)


def make_problem(middle, microbatches=1):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), *middle(), nn.Tanh(), nn.Linear(4, 3)).double()
    batches = [(torch.randn(12, 3).double(), torch.randint(3, (12,))) for _ in range(microbatches)]
    return Problem(model, batches)


@cache
def problem(name):
    return make_problem(MIDDLES[name])


def dense_hessian(model, loss):
    """By torch's own double backward, one row at a time."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]

    def slope(of, **options):
        parts = torch.autograd.grad(of, weights, materialize_grads=True, **options)
        return torch.cat([part.flatten() for part in parts])

    rows = [slope(entry, retain_graph=True) for entry in slope(loss, create_graph=True)]
    return torch.stack(rows).double().numpy()
