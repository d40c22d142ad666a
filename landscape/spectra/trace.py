"""The trace from products with random signs (Hutchinson)."""

from itertools import islice

import numpy as np
import torch

from landscape.spectra.basis import Basis
from landscape.spectra.lanczos import lanczos
from landscape.spectra.operator import Operator, inner, times


def trace_samples(
    operator: Operator, generator: np.random.Generator, count: int, deflated: int = 0
) -> np.ndarray:
    """Independent, unbiased estimates of the trace, from `count` products in all.

    The first `deflated` products make a Lanczos basis, within which the trace is known. That takes
    the largest eigenvalues, and with them most of the variance, out of the samples.
    """
    basis, known = Basis(operator), 0.0
    if deflated:
        steps = lanczos(operator, operator.gaussian(generator), basis, grows=True)
        *_, matrix = (matrix for matrix, _ in islice(steps, deflated))
        known = matrix.alphas.sum()
        del steps

    def sample() -> torch.Tensor:
        basis.remove_from(signs := operator.signs(generator))
        return inner(operator, signs, times(operator, signs))

    return known + torch.stack([sample() for _ in range(count - deflated)]).cpu().numpy()
