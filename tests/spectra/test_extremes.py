import numpy as np
import pytest
import torch

from landscape.spectra.extremes import Search
from tests.metrics.dense_hessian import quadratic


@pytest.mark.parametrize("risk", [0.3, 0.01])
def test_an_eigenvalue_just_beyond_tol_is_missed_no_more_often_than_the_risk(risk):
    diagonal = torch.cat([torch.tensor([1.0102, 1.0]), torch.linspace(-0.3, 0.5, 500)])
    operator = quadratic(diagonal).curvature()

    found = [
        Search(operator, (seed,), 0.01, risk, 100, 0).ends(both=False)[0] for seed in range(200)
    ]
    assert all(each.converged for each in found)
    assert np.mean([abs(each.value / 1.0102 - 1) > 0.01 for each in found]) <= risk
