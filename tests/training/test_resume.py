import itertools
import os
import shutil
import signal
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from landscape.experiment import build
from landscape.experiment.worker import WorkerTask
from landscape.monitoring.queue import Sweep
from landscape.monitoring.state import states_of
from landscape.probing.recording import provenance
from landscape.results import open_run, segments
from landscape.results.files import lock_for
from landscape.training import checkpoint, loop
from landscape.training.attempt import attempt
from scripts.soak import differences
from tests.training import bench
from tests.training.toy import GATE_STEP

PAPER_METRICS = (
    "metrics=[loss_landscape,gradient_predictiveness,beta_smoothness,covariate_shift,activations]"
)


def attempted(job, should_stop):
    job.freeze()
    setup = partial(build.build_setup, job.config, job.provenance["data"]["fingerprint"])
    assert attempt(job.folder, setup, {}, {}, should_stop) is None
    return open_run(job.folder.path)


def run_for(job, steps):
    """Ask for a stop once this many more steps are taken."""
    looks = itertools.count(-1)  # one look for the lock, then one before each step
    return attempted(job, lambda: next(looks) >= steps)


@pytest.mark.parametrize(
    "overrides",
    [
        (),
        (
            "optimizer=sgd",
            "optimizer.momentum=0.9",
            "schedule=stepwise",
            "measure.direction=update",
        ),
        ("optimizer=adamw", "norm=l1", "dtype=float64", "schedule.warmup=3"),
    ],
    ids=["adam", "momentum", "float64"],
)
def test_a_run_stopped_at_every_step_ends_as_one_never_stopped(tmp_path, monkeypatch, overrides):
    (whole,) = bench.planned(tmp_path, PAPER_METRICS, *overrides)
    monkeypatch.chdir(tmp_path)
    bench.work(whole)
    job = bench.moved(whole, tmp_path / "stopped")

    assert run_for(job, 0).status == "interrupted"
    for step in range(1, bench.STEPS):
        run = run_for(job, 1)
        assert (run.status, len(run["train"].step)) == ("interrupted", step)
    run = run_for(job, 1)

    assert run.status == "finished"
    assert {"activations", "covariate_shift", "test"} < set(run)
    assert differences(job.folder.path, whole.folder.path) == []
    assert [resume["step"] for resume in run.provenance["resumes"]] == list(range(bench.STEPS))


@pytest.mark.filterwarnings("ignore:the training step drew")
def test_the_comparison_notices_a_generator_that_is_not_restored(job, reference, monkeypatch):
    run_for(job, 5)
    restore = checkpoint.restore
    monkeypatch.setattr(checkpoint, "restore", lambda *a: (restore(*a), np.random.seed(0))[0])
    run_for(job, bench.STEPS)
    wrong = differences(job.folder.path, reference.folder.path)
    assert {"/rows/train/loss", "/state/model/0.weight"} < set(wrong)


def test_other_hardware_goes_on_and_is_recorded(job, monkeypatch):
    first = run_for(job, 5).provenance["hardware"]
    monkeypatch.setattr(provenance, "_processor", lambda: "an abacus")
    run = run_for(job, bench.STEPS)
    (resume,) = run.provenance["resumes"]
    assert (run.status, run.provenance["hardware"]) == ("finished", first)
    assert (resume["step"], resume["changed"], resume["hardware"]) == (5, ["hardware"], "an abacus")


@pytest.mark.parametrize("lost", ["last segment", "all segments", "checkpoint"])
def test_deleted_files_leave_no_gap(job, reference, lost):
    run_for(job, 7)
    parts = segments.folder_of(job.folder.result)
    if lost == "all segments":
        shutil.rmtree(parts)
    else:
        (max(parts.iterdir()) if lost == "last segment" else job.folder.checkpoint).unlink()
    assert bench.work(job) is None
    assert differences(job.folder.path, reference.folder.path) == []


def test_a_deleted_result_is_made_again_after_a_failed_start(job, reference):
    bench.work(job)
    job.folder.result.unlink()
    wrong_data = replace(job, provenance={"data": {"fingerprint": "another"}})
    assert "has changed since" in bench.work(wrong_data)
    assert open_run(job.folder.path).status == "failed"

    assert bench.work(job) is None
    assert differences(job.folder.path, reference.folder.path) == []
    assert open_run(job.folder.path).provenance["threads"] == 1


@pytest.mark.parametrize(("what", "cause"), [("fail", "absent.txt"), ("exit", "gave up")])
def test_a_failure_is_stored_and_retried_from_the_checkpoint(job, reference, what, cause):
    bench.order(what, 0)
    assert cause in bench.work(job)
    (state,) = states_of([job.folder.result])
    assert state.status == "failed"
    assert cause in state.error
    assert "steered_toy.py" in job.folder.traceback.read_text()

    Path(f"{what}-0").unlink()
    assert bench.work(job) is None
    assert open_run(job.folder.path).provenance["resumes"][0]["step"] == 3
    assert not job.folder.traceback.exists()
    assert differences(job.folder.path, reference.folder.path) == []


def test_a_result_holds_no_local_path_even_in_its_traceback(job, tmp_path):
    bench.order("fail", 0)
    bench.work(job)
    run = open_run(job.folder.path)
    assert run.status == "failed"
    assert 'File "steered_toy.py"' in run.error
    stored = job.folder.result.read_bytes()
    checkout, packages = Path(__file__).parents[2], Path(torch.__file__).parents[1]
    for private in (tmp_path.parent.name, "private notes", f"{checkout}/", packages):
        assert str(private).encode() not in stored


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2])
def test_a_signal_leaves_a_checkpoint_at_the_next_step(job, reference, number):
    def signalled():
        signal.signal(number, signal.SIG_DFL)  # as if the tests did not run under nohup
        bench.work(job)

    bench.order("hold", 0)
    process = bench.forked(signalled)
    bench.wait_until_held(0)
    assert open_run(job.folder.path).status == "running"
    os.kill(process.pid, number)
    assert bench.exit_code(process) == 0

    assert checkpoint.read(job.folder.checkpoint)["step"] == GATE_STEP + 1
    assert bench.statuses() == ["interrupted"]
    bench.work(job)
    assert differences(job.folder.path, reference.folder.path) == []


def test_a_time_limit_that_comes_while_torch_loads_still_requeues(job, monkeypatch):
    job.freeze()
    monkeypatch.setattr(torch, "set_num_threads", lambda _: signal.raise_signal(signal.SIGUSR2))
    requeued = []
    previous = signal.signal(signal.SIGUSR2, lambda number, frame: requeued.append(number))
    try:
        with pytest.raises(SystemExit, match=str(128 + signal.SIGUSR2)):
            WorkerTask((job.folder.path,), Sweep(Path("sweep")), "slurm")(0)
    finally:
        signal.signal(signal.SIGUSR2, previous)
    assert (requeued, bench.statuses()) == ([signal.SIGUSR2], ["unstarted"])


def test_a_job_waits_for_its_predecessor_to_let_go(job, reference):
    job.freeze()
    predecessor, looks = lock_for(job.folder.result), itertools.count()
    holding, asked_again = threading.Event(), threading.Event()

    def hold():
        with predecessor:
            holding.set()
            asked_again.wait(bench.PATIENCE)

    threading.Thread(target=hold, daemon=True).start()
    holding.wait()
    attempted(job, lambda: bool(next(looks) == 1 and asked_again.set()))
    assert differences(job.folder.path, reference.folder.path) == []


@pytest.fixture
def diverging(job):
    optimizer = {"_target_": "torch.optim.SGD", "lr": 1e30, "weight_decay": 1}
    return replace(job, config=job.config | {"optimizer": optimizer})


def test_divergence_is_a_result_that_keeps_its_last_loss(diverging):
    assert bench.work(diverging) is None
    run = open_run(diverging.folder.path)
    *before, last = np.isfinite(run["train"]["loss"])
    assert (run.status, run.complete, all(before), last) == ("diverged", True, True, False)

    stored = diverging.folder.result.read_bytes()
    bench.work(diverging)
    assert diverging.folder.result.read_bytes() == stored


def test_where_losses_are_read_late_a_stop_does_not_move_the_end(diverging, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_steps_between_reads", lambda device: 8)
    bench.work(diverging)
    stopped = bench.moved(diverging, tmp_path / "stopped")
    assert len(run_for(stopped, 4)["train"].step) == 8
    assert differences(stopped.folder.path, diverging.folder.path) == []
