"""Whatever else the loss writes to, training finds it as it would without the tracker."""

import collections
import copy
import functools
import types

import pytest
import torch
from torch import nn

from landscape.errors import InputError
from landscape.metrics import ActivationStats
from tests.probing.cases import Case, classify


def into_a_list(case):
    losses = []
    return lambda loss: losses.append(loss.item()), lambda: losses


def into_a_counter(case):
    calls = 0

    def count(loss):
        nonlocal calls
        calls += 1

    return count, lambda: calls


def into_an_object(case):
    meter = types.SimpleNamespace(count=0, total=torch.zeros(()))

    def add(loss):
        meter.count += 1
        meter.total += loss.detach()

    return add, lambda: (meter.count, meter.total.item())


def through_a_scheduler(case):
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(case.optimizer, "max", patience=1)
    return lambda loss: scheduler.step(loss.item()), scheduler.state_dict


def into_the_optimiser(case):
    group = case.optimizer.param_groups[0]
    return lambda loss: group.update(lr=0.9 * group["lr"]), lambda: group["lr"]


def into_a_class(case):
    class Counting(nn.Tanh):
        calls = 0

        def forward(self, x):
            Counting.calls += 1
            return super().forward(x)

    case.model[1] = Counting()
    return lambda loss: None, lambda: Counting.calls


def into_a_python_module(case):
    utils = types.ModuleType("utils")
    utils.losses, utils.counts, utils.calls = [], collections.Counter(old=100), 0

    def note(loss):
        utils.losses.append(loss.item())
        utils.counts["calls"] += 1
        utils.calls += 1

    return note, lambda: (utils.losses, utils.counts, utils.calls)


def through_data(case):
    total = torch.zeros(())
    return lambda loss: total.data.add_(1), total.item


@pytest.mark.parametrize(
    "effect",
    [
        into_a_python_module,
        through_data,
        into_a_list,
        into_a_counter,
        into_an_object,
        through_a_scheduler,
        into_the_optimiser,
        into_a_class,
    ],
)
def test_a_side_effect_happens_once_a_step(effect, tmp_path):
    def trained(train):
        case = Case(tmp_path)
        write, read = effect(case)
        case.loss_fn = lambda model, batch: (write(loss := classify(model, batch)), loss)[1]
        train(case)
        return copy.deepcopy(read()), case.model[0].weight.tolist()

    untracked = trained(lambda case: [case.update() for _ in range(4)])
    assert trained(lambda case: case.track(steps=4)) == untracked


def test_a_large_tensor_that_probes_change_is_refused(tmp_path):
    case, history = Case(tmp_path), torch.zeros(100_000)
    case.loss_fn = lambda model, batch: (history.add_(1), classify(model, batch))[1]
    with pytest.raises(InputError, match=r"state=\[...\]"):
        case.track()


def test_training_never_reads_a_cache_that_a_probe_filled(tmp_path):
    case, types_seen = Case(tmp_path, dtype=torch.float32), []
    table = functools.cache(lambda rows: torch.ones(rows, 1) @ torch.ones(1, 4))

    def loss_fn(model, batch):
        with torch.autocast("cpu"):
            types_seen.append(table(len(batch[0])).dtype)
            return classify(model, batch)

    case.loss_fn, case.metrics = loss_fn, {"waits for the next batch": ActivationStats()}
    with case.tracker() as tracker:
        for rows in (8, 9):
            with tracker.step(batch := [part[:rows] for part in case.batch]):
                case.loss(batch).backward()
                case.optimizer.step()
    assert types_seen == [torch.bfloat16] * 2


class Packed(torch.Tensor):
    """A weight that can be multiplied by, and little else."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        assert function.__name__ not in ("copy_", "to", "empty_like", "equal", "clone")
        if function is nn.functional.linear:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args)
        return super().__torch_function__(function, types, args, kwargs)


def test_a_frozen_quantised_weight_is_left_as_it_is(tmp_path):
    case = Case(tmp_path, nn.Linear(6, 6))
    case.model[1].weight = nn.Parameter(case.model[1].weight.data.as_subclass(Packed), False)
    case.optimizer = torch.optim.SGD(case.model.parameters(), 0.1)
    expected = case.loss().item()
    assert case.track()["loss"]["base_loss"][0] == expected and not case.warnings


def test_a_metric_draws_afresh_and_a_resume_repeats_it(tmp_path):
    def draws(probe):
        return [torch.rand(()), probe.loss_at({}) * 0 + torch.rand(())]

    case = Case(tmp_path, nn.Dropout(0.5))
    case.metrics = {"draws": draws}
    first = case.track(steps=3)["draws"]["value"]
    assert len(set(first.flat)) == 6
    with pytest.warns(UserWarning, match="kept as"):
        case.tracker(resume_at=1).suspend()
    assert (case.track(steps=2, resume_at=1)["draws"]["value"] == first).all()


@pytest.mark.filterwarnings("error")
def test_a_step_at_learning_rate_zero_is_not_skipped(tmp_path):
    case = Case(tmp_path, dtype=torch.float32)
    case.optimizer = torch.optim.AdamW(case.model.parameters(), 0, fused=True)
    case.metrics = {"skipped": lambda probe: probe.skipped}
    assert not case.track()["skipped"]["value"].any()
