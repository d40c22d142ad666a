import numpy as np
import pytest
import torch

from landscape.probing import CurvatureOperator
from landscape.spectra.extremes import Search


@pytest.mark.parametrize("risk", [0.3, 0.01])
def test_an_eigenvalue_just_beyond_tol_is_missed_no_more_often_than_the_risk(risk):
    diagonal = torch.cat([torch.tensor([1.0102, 1.0]), torch.linspace(-0.3, 0.5, 500)])
    operator = CurvatureOperator(lambda v: {"w": diagonal * v["w"]}, {"w": diagonal})
    search = Search(operator, np.random.default_rng(0), tol=0.01, risk=risk, max_products=100)
    found = [search.ends(both=False)[0] for _ in range(200)]
    assert all(each.converged for each in found)
    assert np.mean([abs(each.value / 1.0102 - 1) > 0.01 for each in found]) <= risk
