"""Covariate shift from shared prefixes is the same as from a whole pass for each layer."""

import pytest
from torch import nn

from landscape.metrics import CovariateShift
from landscape.models import Noise
from landscape.probing.layers import prefix
from tests.probing.loops import Loop, assert_identical, assert_promises, classify, examples, made


def chain(loss_fn=classify):
    model = nn.Sequential(
        nn.Dropout(0.2),
        nn.Linear(5, 8),
        nn.BatchNorm1d(8),
        Noise(),
        nn.ReLU(inplace=True),
        nn.Sequential(nn.Dropout(0.3, inplace=False), nn.Linear(8, 8), nn.ReLU(inplace=True)),
        nn.RReLU(),
        nn.Linear(8, 8),
        nn.Dropout(0.5, inplace=True),
        nn.Linear(8, 3),
    )
    return Loop(model.double(), [[examples(16, 5)] for _ in range(3)], loss_fn)


def noisy_and_penalised(model, batch):
    inputs = nn.functional.dropout(batch[0], 0.1)
    scores = nn.functional.dropout(model(inputs), 0.1)
    penalty = sum(parameter.square().sum() for parameter in model.parameters())
    return nn.functional.cross_entropy(scores, batch[1]) * (1 + 0.1 * penalty)


@pytest.mark.parametrize("loss_fn", [classify, noisy_and_penalised])
def test_both_paths_agree(loss_fn, tmp_path, monkeypatch):
    taken, shared = [], prefix.shifted_gradients
    monkeypatch.setattr(prefix, "shifted_gradients", lambda *a: taken.append(1) or shared(*a))
    fast = assert_promises(lambda: chain(loss_fn), tmp_path / "fast.h5")["shift"]
    assert len(taken) == 3
    monkeypatch.setattr(prefix, "can_share_prefix", lambda model: False)
    slow = made(lambda: chain(loss_fn)).track({"shift": CovariateShift()}, tmp_path / "slow.h5")
    assert len(taken) == 3
    for field in ("difference", "cosine"):
        assert_identical(fast[field], slow["shift"][field])
