"""A working directory with the toy in it, and ways to run, steer and interrupt commands there."""

import multiprocessing
import os
import shutil
import signal
import sys
import time
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib.externals.loky import get_reusable_executor

from landscape.cli.main import main
from landscape.experiment.compose import compose_jobs
from landscape.experiment.planning import claim, plan
from landscape.experiment.worker import WorkerTask
from landscape.monitoring.queue import Sweep, sweeps_folder
from landscape.monitoring.state import states_of
from landscape.results import find_results
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder

PATIENCE = 180
STEPS = 10
TOY = (
    *("model._target_=steered_toy.net", "noise=paper", "data.path=toy.npz", "train.augment=true"),
    *("optimizer=adam", "schedule=cosine", f"train.steps={STEPS}", "train.batch_size=8"),
    *("measure.every=4", "test.every=5", "checkpoint.every=3", "device=cpu", "threads=1"),
    *("+metrics.gate._target_=steered_toy.gate", "+metrics.gate.seed=${seed}"),
    "metrics=[activations]",
)


def toy(*overrides):
    return list({entry.partition("=")[0]: entry for entry in (*TOY, *overrides)}.values())


def furnish(place):
    place.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("toy.py"), place / "steered_toy.py")
    images = np.random.default_rng(0).integers(0, 256, (32, 8, 8), dtype=np.uint8)
    labels = np.arange(32) % 3
    train, test = slice(20), slice(20, None)  # an epoch ends between checkpoints
    np.savez(
        place / "toy.npz",
        x_train=images[train],
        y_train=labels[train],
        x_test=images[test],
        y_test=labels[test],
    )
    return place


def planned(place, *overrides):
    with chdir(furnish(place)):
        return plan(compose_jobs(toy(*overrides), None), runs_here=True)


def moved(job, runs_dir):
    return replace(job, folder=RunFolder(runs_dir / "default" / job.folder.path.name))


def work(job):
    """What `landscape run` does with a job once it is planned. Returns why it failed, if it did."""
    sweep = Sweep(sweeps_folder(job.folder.path.parents[1]) / str(time.monotonic_ns()))
    sweep.path.mkdir(parents=True)
    with lock_for(sweep.path):
        return WorkerTask((job.folder.path,), sweep, "serial")(0) if claim([job], sweep) else None


def uninterrupted(place, *overrides):
    """The folders of these runs, by seed."""
    jobs = planned(place, *overrides)
    with chdir(place):
        assert not any(map(work, jobs))
    return {job.config["seed"]: job.folder.path for job in jobs}


def states(runs_dir=Path("runs")):
    """By seed."""
    found = states_of(find_results(runs_dir)) if runs_dir.exists() else []
    return {int(state.path.name.split("-seed")[1].split("-")[0]): state for state in found}


def statuses(runs_dir=Path("runs")):
    return [state.status for _, state in sorted(states(runs_dir).items())]


def order(what, *seeds):
    for seed in seeds:
        Path(f"{what}-{seed}").touch()


def wait_until_held(*seeds):
    wait_for(lambda: all(Path(f"held-{seed}").exists() for seed in seeds))


def release(*seeds):
    for seed in seeds:
        Path(f"held-{seed}").unlink()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def end_pool():
    """joblib keeps its workers for the next sweep, until an exit hook ends them."""
    if any(child.name.startswith("Loky") for child in multiprocessing.active_children()):
        get_reusable_executor().shutdown()


def forked(function):
    """Start it in a copy of this process, which has torch loaded already."""
    end_pool()  # the copy would get the pool without its threads, and wait on it for ever
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    return process


def exit_code(process):
    wait_for(lambda: process.join(0.05) or process.exitcode is not None)
    return process.exitcode


class Command:
    """`landscape run` on the toy, in a process group of its own, as a shell would start it."""

    def __init__(self, *overrides):
        self._log = Path(f"command-{time.monotonic_ns()}.log").absolute()
        self._log.touch()
        self._process = forked(lambda: self._run(overrides))
        self.pid = self._process.pid

    def _run(self, overrides):
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.stdout = sys.stderr = self._log.open("a", buffering=1)
        for descriptor in (1, 2):
            os.dup2(sys.stdout.fileno(), descriptor)
        code = main(["run", *toy(*overrides)])
        end_pool()  # a fork skips exit hooks
        sys.exit(code)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.join()
        print(self.output)

    @property
    def output(self):
        return self._log.read_text()

    def wait(self):
        return exit_code(self._process)
