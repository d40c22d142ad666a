"""Signals, kills and other optimisers in the middle of a tracked loop."""

import copy
import shutil
import signal
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from landscape import Measure, Tracker, measure, open_run
from landscape.errors import InputError
from landscape.metrics import ActivationStats, LossLandscape
from landscape.probing.tensors.signals import signals_deferred, stop_signals_noted


def mse(model, batch):
    return (model(batch[0]) - batch[1]).square().mean()


@pytest.fixture
def parts(tmp_path):
    torch.manual_seed(0)
    model, batch = nn.Linear(3, 1), (torch.randn(6, 3), torch.randn(6, 1))
    return model, torch.optim.SGD(model.parameters(), 0.1), batch, tmp_path / "run.h5"


@pytest.fixture
def handle():
    before = {}
    yield lambda number, handler: before.setdefault(number, signal.signal(number, handler))
    for number, handler in before.items():
        signal.signal(number, handler)


def train(tracker, model, optimizer, batch, steps=1):
    for _ in range(steps):
        with tracker.step(batch):
            optimizer.zero_grad()
            mse(model, batch).backward()
            optimizer.step()


def signalling(number):
    def loss_fn(model, batch):
        signal.raise_signal(number)
        return mse(model, batch)

    return loss_fn


def test_a_handler_sees_the_trained_weights_and_the_steps_row(parts, handle):
    model, optimizer, batch, path = parts
    seen = []

    def save(*_):
        tracker.flush()
        seen.append((model.weight.tolist(), list(open_run(path)["ray"]["step"])))

    handle(signal.SIGUSR1, save)
    metrics = {"ray": LossLandscape([4])}
    with Tracker(model, optimizer, signalling(signal.SIGUSR1), metrics, path=path) as tracker:
        train(tracker, model, optimizer, batch)
        assert seen == [(model.weight.tolist(), [0])]
    assert signal.getsignal(signal.SIGUSR1) is save


def test_a_handler_waits_for_measure_too(parts, handle):
    model, optimizer, batch, _ = parts
    seen = []
    handle(signal.SIGUSR1, lambda *_: seen.append(model.weight))
    measure(model, signalling(signal.SIGUSR1), [batch], {"ray": LossLandscape([4])}, optimizer)
    assert len(seen) == 1 and seen[0] is model.weight


@pytest.mark.parametrize("has_handler", [False, True])
def test_ctrl_c_stops_a_measurement(has_handler, parts, handle):
    model, optimizer, batch, path = parts
    presses, seen = [], []

    def endless(probe):
        for press in range(5):
            presses.append(press)
            signal.raise_signal(signal.SIGINT)

    own = lambda *_: seen.append(model.weight)  # noqa: E731
    handle(signal.SIGINT, own if has_handler else signal.default_int_handler)
    tracker = Tracker(model, optimizer, mse, {"endless": endless}, path=path)
    with pytest.raises(KeyboardInterrupt), tracker:
        train(tracker, model, optimizer, batch)
    assert len(presses) == 1 + has_handler and open_run(path).status == "interrupted"
    assert [weight is model.weight for weight in seen] == [True] * has_handler


def test_every_deferred_handler_runs_in_order_after_the_outermost_block(handle):
    calls = []

    def exits(number, frame):
        calls.append(number)
        raise SystemExit

    handle(signal.SIGTERM, exits)
    handle(signal.SIGUSR1, lambda number, _: calls.append(number))
    with stop_signals_noted() as noted, pytest.raises(SystemExit), signals_deferred():
        with signals_deferred():
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGUSR1)
        assert not calls
    assert calls == noted == [signal.SIGTERM, signal.SIGUSR1]
    assert signal.getsignal(signal.SIGTERM) is exits


def test_a_handler_that_is_set_meanwhile_stays_and_reaches_the_one_before(handle):
    calls = []
    handle(signal.SIGUSR1, lambda *_: calls.append("first"))
    with signals_deferred():
        before = signal.signal(signal.SIGUSR1, lambda *args: (calls.append("new"), before(*args)))
    signal.raise_signal(signal.SIGUSR1)
    assert calls == ["new", "first"]


def test_another_thread_can_measure(parts, handle):
    model, optimizer, batch, path = parts
    handle(signal.SIGUSR1, print)
    with Tracker(model, optimizer, mse, {"ray": LossLandscape([1])}, path=path) as tracker:
        thread = threading.Thread(target=train, args=(tracker, model, optimizer, batch))
        thread.start()
        thread.join()
    assert list(open_run(path)["ray"]["step"]) == [0]


@pytest.mark.parametrize("steps_before_the_kill", [0, 1])
def test_a_row_that_waits_at_a_checkpoint_outlasts_a_kill(steps_before_the_kill, parts):
    model, optimizer, batch, path = parts
    metrics, killed = {"stats": ActivationStats()}, path.with_name("killed.h5")
    with Tracker(model, optimizer, mse, metrics, 2, path) as tracker:
        train(tracker, model, optimizer, batch, 3)
        tracker.flush()
        checkpoint = copy.deepcopy(model.state_dict())
        train(tracker, model, optimizer, batch, steps_before_the_kill)
        shutil.copytree(f"{path}.parts", f"{killed}.parts")
        train(tracker, model, optimizer, batch, 3 - steps_before_the_kill)
    model.load_state_dict(checkpoint)
    with Tracker(model, optimizer, mse, metrics, 2, killed, resume_at=3) as tracker:
        train(tracker, model, optimizer, batch, 3)
    whole, resumed = open_run(path)["stats"], open_run(killed)["stats"]
    assert list(resumed["step"]) == list(whole["step"]) == [0, 2, 4]
    np.testing.assert_array_equal(resumed["percentiles"], whole["percentiles"])
    assert np.isfinite(whole["mean_change"]).all()
    assert np.isfinite(resumed["mean_change"][1]).all() == bool(steps_before_the_kill)


def test_another_optimiser_is_followed(parts):
    model, first, batch, path = parts
    second = torch.optim.SGD(model.parameters(), 0.01)
    with Tracker(model, first, mse, {"lr": lambda probe: probe.lr}, path=path) as tracker:
        train(tracker, model, first, batch)
        tracker.use_optimizer(second)
        for wrong in (None, torch.optim.SGD(nn.Linear(1, 1).parameters(), 0.1)):
            with pytest.raises(InputError):
                tracker.use_optimizer(wrong)
        train(tracker, model, second, batch)
    assert list(open_run(path)["lr"]["value"]) == [0.1, 0.01]


@pytest.mark.parametrize("source", [list, lambda parts: DataLoader(parts, None, shuffle=True)])
def test_data_is_prepared_and_then_counts_by_its_weight(source, parts):
    model, optimizer, batch, path = parts
    model.register_buffer("calls", torch.zeros(()))
    inputs, targets = batch
    expected = mse(model, (inputs / 2, targets)).item()

    def prepare(raw):
        model.calls += 1
        return (raw["inputs"] / 2).T, raw["targets"].T  # examples last

    def loss_fn(model, batch):
        return mse(model, (batch[0].T, batch[1].T))

    raw = [{"inputs": inputs[cut], "targets": targets[cut]} for cut in (slice(1), slice(1, 6))]
    options = {"data": source(raw), "prepare": prepare, "weight": lambda b: b[0].shape[1]}
    metrics = {"all": Measure(lambda probe: probe.loss, batch="data")}
    tracker = Tracker(model, optimizer, loss_fn, metrics, path=path, **options)
    with tracker, tracker.step((inputs.T, targets.T)):
        mse(model, batch).backward()
        optimizer.step()
    assert open_run(path)["all"]["value"].item() == pytest.approx(expected, rel=1e-6)
    assert model.calls == 0
    with pytest.raises(InputError, match="weight must be a function"):
        Tracker(model, optimizer, mse, metrics, path=path, data=raw, weight=3)


def test_prepared_data_leaves_out_what_a_distributed_sampler_repeats(parts):
    model, optimizer, batch, path = parts
    examples = TensorDataset(*batch)
    sampler = DistributedSampler(examples, num_replicas=4, rank=3, shuffle=False)  # 3, and 1 again
    expected = mse(model, (-batch[0][3], batch[1][3])).item()
    options = {"data": DataLoader(examples, 2, sampler=sampler), "prepare": lambda b: (-b[0], b[1])}
    metrics = {"all": Measure(lambda probe: probe.loss, batch="data")}
    with Tracker(model, optimizer, mse, metrics, path=path, **options) as tracker:
        train(tracker, model, optimizer, batch)
    assert open_run(path)["all"]["value"].item() == pytest.approx(expected, rel=1e-6)
