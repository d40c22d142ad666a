"""State outside the model is protected where it is declared, and refused where it is not."""

import copy
import types
from collections import deque

import numpy as np
import pytest
import torch
from torch import nn

from landscape.errors import InputError
from tests.probing.cases import Case, classify


def in_a_dict():
    carry = {"hidden": None}

    def step(x):
        before, carry["hidden"] = carry["hidden"], x.detach().mean()
        return x if before is None else x + before

    return carry, step


def in_a_tensor():
    average = torch.zeros(())
    return average, lambda x: x + average.add_(x.detach().mean()).clone()


def in_an_array():
    count = np.zeros(1)
    return count, lambda x: x * float(np.add(count, 1, out=count)[0])


def in_a_sequence(kind):
    queue = kind()
    return queue, lambda x: (queue.append(x.detach().mean()), x + sum(queue))[1]


class Counter:
    __slots__ = ("calls",)


def in_an_object(holder):
    holder.calls = 0

    def step(x):
        holder.calls += 1
        return x * holder.calls

    return holder, step


def in_a_python_module():
    module = types.ModuleType("noise")
    module.generator = torch.Generator().manual_seed(1)
    return [module.generator], lambda x: x + torch.rand(3, generator=module.generator)


HOLDERS = {
    "dict": in_a_dict,
    "tensor": in_a_tensor,
    "array": in_an_array,
    "list": lambda: in_a_sequence(list),
    "deque": lambda: in_a_sequence(deque),
    "object": lambda: in_an_object(types.SimpleNamespace()),
    "slots": lambda: in_an_object(Counter()),
    "generator in a Python module": in_a_python_module,
}


def stateful(kind, folder):
    case, (state, step) = Case(folder), HOLDERS[kind]()
    case.loss_fn = lambda model, batch: classify(lambda x: step(model(x)).square(), batch)
    return case, state


@pytest.mark.parametrize("kind", HOLDERS)
def test_declared_state_is_the_steps_own_and_is_left_alone(kind, tmp_path):
    untracked, losses = stateful(kind, tmp_path)[0], []
    for _ in range(3):
        untracked.optimizer.zero_grad()
        losses.append(untracked.loss())
        losses[-1].backward()
        untracked.optimizer.step()
    case, state = stateful(kind, tmp_path)
    run = case.track(steps=3, state=state)
    assert run["loss"]["base_loss"].tolist() == [loss.item() for loss in losses]
    torch.testing.assert_close(
        case.model.state_dict(), untracked.model.state_dict(), rtol=0, atol=0
    )
    assert not case.warnings


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("kind", list(HOLDERS)[1:])
def test_state_that_is_not_declared_is_refused(kind, reuse, tmp_path):
    with pytest.raises(InputError, match=r"state=\[...\]"):
        stateful(kind, tmp_path)[0].track(reuse_step=reuse)


def test_a_hidden_state_that_is_not_declared_is_refused_and_left_as_it_was(tmp_path):
    case, rnn, carry = Case(tmp_path), nn.LSTM(3, 3).double(), {"state": None}

    def loss_fn(model, batch):
        outputs, after = rnn(model(batch[0]), carry["state"])
        carry["state"] = tuple(part.detach() for part in after)
        return nn.functional.cross_entropy(outputs, batch[1])

    case.loss_fn, after_step = loss_fn, []
    with pytest.raises(InputError, match="carried hidden state"):
        case.track(lambda: (case.update(), after_step.append(carry["state"])))
    assert carry["state"] is after_step[0]


def test_state_that_cannot_be_put_back_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="cannot hold a int"):
        Case(tmp_path).tracker(state=3)


def test_what_the_loss_leaves_for_logging_is_the_real_steps(tmp_path):
    case, last = Case(tmp_path), {}
    expected = case.model(case.batch[0])

    def loss_fn(model, batch):
        last["logits"] = model(batch[0])
        return nn.functional.cross_entropy(last["logits"], batch[1])

    case.loss_fn = loss_fn
    case.track()
    assert torch.equal(last["logits"], expected) and not case.warnings


class Tap:
    def __init__(self, module):
        self.output = None
        module.register_forward_hook(self.keep)

    def keep(self, module, inputs, output):
        self.output = output


def test_features_that_a_hook_stores_in_a_helper_of_the_model(tmp_path):
    case = Case(tmp_path)
    twin = copy.deepcopy(case.model)
    expected = classify(twin, case.batch) + twin[0](case.batch[0]).square().mean()
    case.model.tap = Tap(case.model[0])
    case.loss_fn = lambda model, batch: classify(model, batch) + model.tap.output.square().mean()
    run = case.track()
    assert run["loss"]["base_loss"][0] == expected.item() and not case.warnings
    assert torch.equal(case.model.tap.output, twin[0](case.batch[0]))
