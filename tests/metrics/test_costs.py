"""What the metrics cost, counted in passes."""

import numpy as np
import pytest
from torch import nn

from landscape.metrics import BetaSmoothness, CovariateShift, LossLandscape
from tests.probing.cases import Case, classify, log_of_calls


@pytest.mark.parametrize(("with_beta", "backward_passes"), [(False, 1), (True, 3)])
def test_the_loss_band_takes_no_gradient_at_its_points(with_beta, backward_passes, tmp_path):
    case, forward, backward = Case(tmp_path), log_of_calls(), log_of_calls()

    def loss_fn(model, batch):
        forward.append(loss := classify(model, batch))
        loss.register_hook(backward.append)
        return loss

    case.metrics = {"loss": LossLandscape([1, 2, 3])}
    case.metrics |= {"beta": BetaSmoothness([2, 3])} if with_beta else {}
    case.loss_fn = loss_fn
    case.track()
    assert len(forward) == 1 + 2 + 3  # the step, w and its check, and the points
    assert len(backward) == 1 + backward_passes


def test_evenly_spaced_layers_have_the_values_that_they_have_among_all(tmp_path):
    case = Case(tmp_path, *(nn.Linear(6, 6) for _ in range(8)))
    case.metrics = {"all": CovariateShift(), "some": CovariateShift(at_most=4)}
    run = case.track()
    assert list(run["some"]["layer"]) == ["0", "3", "6", "10"]
    np.testing.assert_array_equal(run["some"]["difference"], run["all"]["difference"][:, ::3])
