import numpy as np
import pytest
import torch
from scipy.stats import beta

from landscape.spectra.extremes import Search
from landscape.spectra.trace import trace_samples
from tests.metrics.dense_hessian import quadratic


@pytest.mark.parametrize("risk", [0.3, 0.01])
def test_an_eigenvalue_just_beyond_tol_is_missed_only_from_an_unlucky_start(risk):
    """Unlucky are the starts, a share `risk` of all, that have the least on its eigenvector."""
    diagonal = torch.cat([torch.tensor([1.0102, 1.0]), torch.linspace(-0.3, 0.5, 500)])
    operator = quadratic(diagonal).curvature()
    unlucky = beta.ppf(risk, 1 / 2, (len(diagonal) - 1) / 2)
    for seed in range(100):
        (found,) = Search(operator, (seed,), 0.01, risk, 100, 0).ends(both=False)
        start = operator.gaussian(np.random.default_rng((seed,)))
        assert found.converged
        assert abs(found.value / 1.0102 - 1) <= 0.01 or (start[0] / start.norm()) ** 2 < unlucky


BULK = np.linspace(-0.3, 0.5, 400)
PLANTED = {
    "apart": [9, 7, 5, 4, 3, 2],
    "repeated": [9, 9, 9, 4, 3, 2],
    "repeated at the cut": [9, 7, 5, 5, 5, 1],
    "close": [5.1, 5.05, 5, 4.95, 4.9, 4.85],
    "with a large negative one": [3, 2, 1.5, 1, 0.8, -50],
}


@pytest.mark.parametrize("max_vectors", [1000, 1])
@pytest.mark.parametrize("kind", PLANTED)
def test_the_top_values_and_their_vectors(kind, max_vectors):
    diagonal = torch.tensor([*PLANTED[kind], *BULK], dtype=torch.float32)
    operator = quadratic(diagonal).curvature()
    for seed in range(3):
        found, vectors = Search(operator, (seed,), 0.01, 0.01, 200, max_vectors).top_vectors(4)
        values, residuals, converged = map(np.array, zip(*found, strict=True))
        assert converged.all()
        np.testing.assert_allclose(values, PLANTED[kind][:4], rtol=0.01)
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(4), atol=1e-5)
        gaps = (vectors * diagonal).numpy() - values[:, None] * vectors.numpy()
        np.testing.assert_allclose(np.linalg.norm(gaps, axis=1), residuals, atol=1e-4)


def test_one_run_takes_fewer_products_and_is_not_repeated(monkeypatch):
    operator = quadratic(torch.tensor([*PLANTED["apart"], *BULK])).curvature()
    searches = [Search(operator, (0,), 0.01, 0.01, 200, most) for most in (1000, 1, 1000)]
    found = [search.top(4) for search in searches[:2]]
    assert 3 * searches[0].products < searches[1].products
    monkeypatch.delattr(type(operator), "add_to")
    assert searches[2].top(4) == found[0] and searches[2].products == searches[0].products


@pytest.mark.parametrize("rank", [1, 3, 6])
def test_more_eigenvalues_than_the_rank(rank):
    diagonal = torch.cat([torch.linspace(9, 2, rank), torch.zeros(40)])
    probe = quadratic(diagonal)
    for seed in range(4):
        found = Search(probe.curvature(), (seed,), 0.01, 0.01, 200, 100).top(8)
        assert all(each.converged for each in found)
        np.testing.assert_allclose([each.value for each in found], diagonal[:8], 0.01, 1e-4)
    samples = trace_samples(probe.curvature(), np.random.default_rng(0), 24, deflated=20)
    np.testing.assert_allclose(samples, diagonal.sum(), 1e-4)
