"""The study's metric. `conf/metrics/concentration.yaml` holds its settings."""

import math

import torch

from landscape import Probe


def concentration(probe: Probe, top: float = 0.01) -> float:
    """The share of the squared gradient that lies in the fraction `top` of the weights."""
    squares = torch.cat([part.flatten() for part in probe.grad.values()]).double().square()
    largest = squares.topk(math.ceil(top * len(squares))).values
    return float(largest.sum() / squares.sum())
