"""The seven measures of real steps, against plain autograd in float64."""

import copy
import math
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import vector_to_parameters

from landscape import Tracker, models, open_run
from tests.studies.mechanisms.loading import load

study = load("normalisers", "projected_sgd", "measurements")
MULTIPLES = (0.5, 1, 2)
pytestmark = pytest.mark.filterwarnings("error::landscape.MismatchWarning")


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def loss_of(net, batch):
    return cross_entropy(net(batch[0]), batch[1])


def small_net(norm):
    torch.manual_seed(0)
    hidden = ((nn.Conv2d(2, 2, 2, bias=False), norm(2, 2), nn.Tanh()) for _ in range(3))
    parts = [part for layer in hidden for part in layer]
    return nn.Sequential(*parts, nn.Flatten(), nn.Linear(8, 3)).double()


def loss_and_gradient(net, weights, batch):
    vector_to_parameters(weights, (net := copy.deepcopy(net)).parameters())
    loss = loss_of(net, batch)
    return loss.item(), flat(torch.autograd.grad(loss, list(net.parameters())))


def naive(net, before, after, batch):
    _, gradient = loss_and_gradient(net, before, batch)
    along = [loss_and_gradient(net, before + m * (after - before), batch) for m in MULTIPLES]
    changes = np.array([(moved - gradient).norm() for _, moved in along])
    starts = np.cumsum([0, *(parameter.numel() for parameter in net.parameters())])
    cosines = []
    for start, end in (starts[at : at + 2] for at in (3, 6, 9)):  # the later layers' weights
        _, shifted = loss_and_gradient(net, torch.cat([after[:start], before[start:]]), batch)
        cosines.append(torch.cosine_similarity(shifted[start:end], gradient[start:end], 0))
    first = net[0](batch[0])
    last = net[1:7](first)
    by_first, by_last = torch.autograd.grad(cross_entropy(net[7:](last), batch[1]), [first, last])
    rows = last.detach().flatten(1)
    rows = rows / rows.norm(dim=1, keepdim=True)
    return {
        "loss_band": np.ptp([loss for loss, _ in along]),
        "gradient_change": changes.max(),
        "beta": max(changes / MULTIPLES) / (after - before).norm().item(),
        "covariate_shift": 1 - np.mean(cosines),
        "stable_rank": len(rows) / torch.linalg.matrix_norm(rows, 2).item() ** 2,
        "gradient_growth": math.sqrt(by_first.norm() / by_last.norm()),
    }


def largest_eigenvalue(net, weights, batch):
    steps = 1e-7 * torch.eye(len(weights), dtype=torch.float64)
    rows = [loss_and_gradient(net, weights + step, batch)[1] for step in (0 * steps[0], *steps)]
    return torch.linalg.eigvalsh((torch.stack(rows[1:]) - rows[0]) / 1e-7)[-1].item()


@pytest.mark.parametrize("arm", ["projected", "stopped"])
def test_the_measures_follow_the_real_update(arm, tmp_path):
    stopped = partial(study.normalisers.PartialBatchNorm, variance_gradient=False)
    net = small_net(stopped if arm == "stopped" else models.batch_norm)
    rule = study.projected_sgd.ProjectedSGD if arm == "projected" else torch.optim.SGD
    optimizer, at_first = rule(net.parameters(), lr=0.7), copy.deepcopy(net)
    batch = torch.randn(6, 2, 5, 5, dtype=torch.float64), torch.arange(6) % 3
    metrics = {"m": partial(study.measurements.measures, multiples=MULTIPLES, direction="update")}
    tracker = Tracker(net, optimizer, loss_of, metrics, every=1, path=tmp_path / "run.h5")
    with tracker, tracker.step(batch):
        loss_of(net, batch).backward()
        optimizer.step()

    found = {name: row[0] for name, row in open_run(tmp_path / "run.h5")["m"].fields.items()}
    before, after = (flat(each.parameters()).detach() for each in (at_first, net))
    sharpness = found.pop("sharpness")
    assert found == pytest.approx(naive(at_first, before, after, batch), rel=1e-6)
    expected = math.nan if arm == "stopped" else largest_eigenvalue(at_first, before, batch)
    assert sharpness == pytest.approx(expected, rel=0.05, nan_ok=True)
