"""In `measure`, the update is the one that the optimiser then really makes."""

import copy

import numpy as np
import pytest
import torch
from torch import nn, optim

from landscape import MetricError, measure
from landscape.metrics import CriticalSharpness, LossLandscape, Stability
from landscape.probing.placement.vectors import flatten

BATCH = torch.tensor([1, 2, 2, 4])


def net(sparse=False):
    torch.manual_seed(0)
    return nn.ModuleDict({k: nn.Embedding(5, 3, sparse=sparse) for k in ("used", "idle")}).double()


def loss_fn(model, batch):
    return (model["used"](batch) - 1).pow(4).mean()


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def train(model, *optimizers, batch=BATCH):
    def closure():
        model.zero_grad()
        (loss := loss_fn(model, batch)).backward()
        return loss

    closure()
    for each in optimizers:
        each.step(*[closure] * isinstance(each, optim.LBFGS))


class Noisy(optim.SGD):
    def __init__(self, parameters):
        super().__init__(parameters, lr=0.1)
        self.taken = 0

    def step(self):
        self.taken += 1
        self.param_groups[0]["params"][0].grad += self.taken * torch.randn(3)
        super().step()


def hooked(model):
    optimizer, listed = optim.SGD(model.parameters(), 0.1), list(model.parameters())

    def clip(*_):
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)

    optimizer.register_step_pre_hook(clip)
    optimizer.register_step_post_hook(lambda *_: listed[0].data.clamp_(-1, 0.5))
    return optimizer


def scheduled(model):
    optimizer = optim.Adam(model.parameters(), 0.1)
    scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    optimizer.register_step_post_hook(lambda *_: scheduler.step())
    return optimizer


OPTIMIZERS = {
    "attributes and noise": lambda model: Noisy(model.parameters()),
    "hooks that refer to the model": hooked,
    "a scheduler in a hook": scheduled,
    "decay and an unused layer": lambda model: optim.AdamW(model.parameters(), 0.1),
    "sparse": lambda model: optim.SparseAdam(model.parameters(), 0.1),
    "a closure": lambda model: optim.LBFGS(model.parameters(), 0.1, max_iter=3),
    "foreach": lambda model: optim.Adam(model.parameters(), 0.1, foreach=True),
    "fused": lambda model: optim.AdamW(model.parameters(), 0.1, fused=True),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_update_is_the_real_one_and_leaves_no_trace(name):
    ends = []
    for is_measured in (False, True):
        model = net(sparse=name == "sparse")
        train(model, optimizer := OPTIMIZERS[name](model), batch=torch.tensor([0, 1]))
        chosen = {"own": lambda probe: flatten(probe.updated), "line": LossLandscape([1])}
        found = [measure(model, loss_fn, [BATCH], {k: v}, optimizer) for k, v in chosen.items()
                 if is_measured]  # fmt: skip
        train(model, optimizer)
        if found:
            np.testing.assert_allclose(found[0]["own"]["value"], weights(model), 1e-12)
            assert found[1]["line"]["loss"] == pytest.approx(loss_fn(model, BATCH).item())
        train(model, optimizer)
        ends.append(weights(model))
    assert torch.equal(*ends)


def test_what_a_hook_keeps_is_put_back():
    model, steps, log = net(), 0, []
    optimizer, average = optim.SGD(model.parameters(), 0.1), optim.swa_utils.AveragedModel(net())
    total = torch.zeros(())

    def hook(*_):
        nonlocal steps
        steps += 1
        log.append(total.add_(1))
        average.update_parameters(model)

    optimizer.register_step_post_hook(hook)
    before = copy.deepcopy(average.state_dict())
    measure(model, loss_fn, [BATCH], {"u": LossLandscape([1], direction="update")}, optimizer)
    assert (steps, log, total) == (0, [], 0)
    torch.testing.assert_close(average.state_dict(), before, rtol=0, atol=0)


def test_only_a_metric_that_reads_the_state_needs_it():
    model, chosen = net(), {"s": Stability()}
    with pytest.raises(MetricError, match="load_state_dict"):
        measure(model, loss_fn, [BATCH], chosen, optim.Adam(model.parameters()))
    heavy = optim.SGD(model.parameters(), 0.1, momentum=0.9)
    assert measure(model, loss_fn, [BATCH], chosen, heavy)["s"]["threshold"] == pytest.approx(38)


def test_the_order_of_optimisers_does_not_matter():
    model = net()
    both = [optim.SGD(model["used"].parameters(), 0.1), optim.SGD(model["idle"].parameters(), 0.3)]
    chosen = {"c": CriticalSharpness(), "s": Stability()}
    one, other = (measure(model, loss_fn, [BATCH], chosen, each) for each in (both, both[::-1]))
    assert repr(one) == repr(other) and one["s"]["threshold"] == 20
