"""What the tracker stores, and what survives a faulty metric, an exception or a kill."""

import multiprocessing
import os
import signal

import numpy as np
import pytest
import torch

from landscape import Measure, MetricError, labelled, open_run
from landscape.errors import InputError
from landscape.metrics import BetaSmoothness, CovariateShift, LossLandscape
from tests.probing.loops import assert_identical, classify, five_metrics, made, small_loop
from tests.probing.naive import set_random_state


def loss(probe):
    return probe.loss


def test_spacings_and_logged_rows(tmp_path):
    loop = made(lambda: small_loop(steps=7))
    metrics = {"often": loss, "seldom": Measure(loss, every=3)}
    with loop.tracker(metrics, tmp_path / "run.h5", every=2) as tracker:
        for (batch,) in loop.steps:
            with tracker.step(batch):
                loop.optimizer.zero_grad()
                (value := classify(loop.model, batch)).backward()
                loop.optimizer.step()
            tracker.log("train", loss=value)
    run = open_run(tmp_path / "run.h5")
    assert run.status == "finished" and list(run["train"]["step"]) == list(range(7))
    assert list(run["seldom"]["step"]) == [0, 3, 6]
    assert np.array_equal(run["often"]["value"], run["train"]["loss"][::2])


def test_a_loss_function_logs_only_the_real_step(tmp_path):
    def logging_loss(model, batch):
        tracker.log("train", loss=(value := classify(model, batch)))
        return value

    loop = made(small_loop)
    loop.loss_fn = logging_loss
    with loop.tracker({"loss": LossLandscape()}, tmp_path / "run.h5") as tracker:
        loop.train(tracker)
    run = open_run(tmp_path / "run.h5")
    assert np.array_equal(run["train"]["loss"], run["loss"]["base_loss"])


def test_a_metric_that_wrecks_the_model_and_raises_leaves_training_alone(tmp_path):
    loop = made(small_loop)

    def vandal(probe):
        classify(loop.model, probe.batches[0]).backward()
        probe.batches[0][0].zero_()
        loop.model.eval()
        loop.model[0].weight.data.zero_()
        loop.model[0].register_forward_hook(lambda module, inputs, output: output * 0)
        raise KeyError(loop.optimizer.state[loop.model[0].weight], np.random.rand())

    states = []
    with loop.tracker({"vandal": vandal, **five_metrics()}, tmp_path / "run.h5") as tracker:
        for step, (batch,) in enumerate(loop.steps):
            failure = pytest.raises(MetricError, match=f"'vandal' failed at step {step}: KeyError")
            with failure, tracker.step(batch):
                loop.update(batch)
            states.append(loop.state())
    assert_identical(states, made(small_loop).train())
    reference = made(small_loop).track(five_metrics(), tmp_path / "reference.h5")
    assert np.array_equal(open_run(tmp_path / "run.h5")["beta"]["beta"], reference["beta"]["beta"])


def test_a_metric_sees_the_weights_before_the_update(tmp_path):
    loop = made(small_loop)
    start = loop.model[0].weight.detach().clone()

    def weights(probe):
        update = probe.update["0.weight"]
        return {"model": loop.model[0].weight, "probe": probe.params["0.weight"], "update": update}

    rows = loop.track({"w": weights}, tmp_path / "run.h5")["w"]
    assert np.array_equal(rows["model"][0], start) and np.array_equal(rows["model"], rows["probe"])
    assert np.array_equal(rows["update"][:-1], np.diff(rows["probe"], axis=0))


def yields_in_the_block(probe):
    with probe.model():
        yield 1


def yields_twice(probe):
    yield 1
    yield 2


@pytest.mark.parametrize(
    ("metric", "step", "reason"),
    [
        (lambda probe: 1 / (1 - probe.step), 1, "ZeroDivisionError"),
        (lambda probe: np.ones(probe.step + 1), 1, "shape"),
        (lambda probe: {f"field{probe.step}": 1}, 1, "fields changed"),
        (lambda probe: "text", 0, "only real numbers"),
        (lambda probe: None, 0, "only real numbers"),
        (lambda probe: labelled([1, 2], layer=["a"]), 0, "needs 2"),
        (lambda probe: probe.grad["0.weight"].zero_(), 0, "in place"),
        (lambda probe: probe.updated["0.weight"].zero_(), 0, "in place"),
        (lambda probe: probe.at({"0.weight": torch.ones(1)}), 0, "has shape"),
        (CovariateShift(["nowhere"]), 0, "no module 'nowhere'"),
        (CovariateShift(["1"]), 0, "not a layer"),
        (yields_in_the_block, 0, "leave that block"),
        (yields_twice, 0, "yielded twice"),
    ],
)
def test_a_faulty_metric_is_named_with_its_step(metric, step, reason, tmp_path):
    loop = made(small_loop)
    weight = loop.model[0].weight
    with pytest.raises(MetricError, match=f"'mine' failed at step {step}: .*{reason}"):
        loop.track({"loss": loss, "mine": metric}, tmp_path / "run.h5")
    run = open_run(tmp_path / "run.h5")
    assert run.status == "failed" and "'mine'" in run.error
    assert len(run["loss"]["step"]) == step + 1 and loop.model[0].weight is weight


def test_a_metric_can_wait_for_the_next_step_or_not(tmp_path):
    def fall(probe):
        if probe.step == 0:
            return 0.0
        following = yield np.nan
        return probe.loss - following.loss

    run = made(small_loop).track({"loss": loss, "fall": fall}, tmp_path / "run.h5")
    losses = run["loss"]["value"]
    np.testing.assert_array_equal(run["fall"]["value"], [0, losses[1] - losses[2], np.nan])


def stop_in_step_3(loop, path, stop):
    with loop.tracker(five_metrics(), path) as tracker:
        for step, (batch,) in enumerate(loop.steps):
            with tracker.step(batch):
                if step == 3:
                    stop()
                loop.update(batch)


def throw(error):
    raise error


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("ending", [RuntimeError, KeyboardInterrupt, "kill"])
def test_rows_survive_and_a_loop_resumes_from_its_own_checkpoint(ending, tmp_path):
    path, whole = tmp_path / "run.h5", made(lambda: small_loop(steps=5))
    reference = whole.track(five_metrics(), tmp_path / "reference.h5")
    loop = made(lambda: small_loop(steps=5))
    if ending == "kill":
        arguments = (loop, path, lambda: os.kill(os.getpid(), signal.SIGKILL))
        child = multiprocessing.get_context("fork").Process(target=stop_in_step_3, args=arguments)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
    else:
        with pytest.raises(ending):
            stop_in_step_3(loop, path, lambda: throw(ending()))
    run = open_run(path)
    assert run.status == ("failed" if ending is RuntimeError else "interrupted")
    assert [list(table["step"]) for table in run.values()] == [[0, 1, 2]] * 5

    saved = whole.states[1]
    loop.model.load_state_dict(saved["parameters"] | saved["buffers"])
    set_random_state(saved["random"])
    loop.steps = loop.steps[2:]
    run = loop.track(five_metrics(), path, resume_at=2)
    assert run.status == "finished" and run.provenance["resumes"][0]["step"] == 2
    for group, table in reference.items():
        for field in table:
            np.testing.assert_array_equal(run[group][field], table[field])


@pytest.mark.parametrize(
    ("options", "multiples", "error"),
    [
        ({}, [1], FileExistsError),
        ({"resume_at": 0}, [1], FileExistsError),
        ({"resume_at": 2}, [2], InputError),
    ],
)
def test_a_finished_file_is_not_overwritten(options, multiples, error, tmp_path):
    path = tmp_path / "run.h5"
    made(small_loop).track({"beta": BetaSmoothness([1])}, path)
    before = path.read_bytes()
    with pytest.raises(error):
        made(small_loop).track({"beta": BetaSmoothness(multiples)}, path, **options)
    assert path.read_bytes() == before and open_run(path).status == "finished"


@pytest.mark.parametrize(
    ("metrics", "options", "reason"),
    [
        ({"beta": BetaSmoothness}, {}, "callable object"),
        ({"a/b": loss}, {}, "cannot name"),
        ({"loss": Measure(loss, batch="fixed")}, {}, "fixed_batch"),
        ({}, {"every": 0}, "every must"),
        ({}, {"resume_at": 1.5}, "resume_at must"),
    ],
)
def test_mistakes_make_no_file(metrics, options, reason, tmp_path):
    with pytest.raises(ValueError, match=reason):
        made(small_loop).tracker(metrics, tmp_path / "run.h5", **options)
    assert not list(tmp_path.iterdir())
