"""A kill, or a full disk, at each of a run's writes in turn."""

import itertools
import math
import os
import resource
import signal
import sys
from functools import partial
from pathlib import Path

import pytest

from landscape.results import open_run
from scripts.soak import check_remains, differences, soak
from tests.training import bench

_SIZE = resource.RLIMIT_FSIZE
_WRITES = {"job.json", "ticket.json", "000000-from-0.h5", "checkpoint.pt", "8.pt", "run.h5"}


@pytest.fixture(autouse=True)
def no_writes_by_the_clock(monkeypatch):
    monkeypatch.setattr("landscape.training.attempt._FLUSH_SECONDS", math.inf)


def counts(path):
    """Progress is noted by the clock too, which would shift the count from one run to the next."""
    return "progress.json" not in str(path)


@pytest.mark.slow
def test_a_kill_before_each_rename_and_during_the_cleanup(job, reference, tmp_path):
    def killed_at(count, job):
        events = itertools.count()

        def watch(event, arguments):
            if (
                event in ("os.rename", "os.rmdir")
                and counts(arguments[0])
                and next(events) == count
            ):
                Path("target").write_text(str(arguments[event == "os.rename"]))
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        bench.work(job)

    targets = set()
    for count in itertools.count():
        job = bench.moved(job, tmp_path / f"runs{count}")
        if bench.exit_code(bench.forked(partial(killed_at, count, job))) == 0:
            break
        targets.add(Path(Path("target").read_text()).name)
        check_remains(job.folder, open_run(reference.folder.path))
        assert bench.work(job) is None
        assert differences(job.folder.path, reference.folder.path) == []
    assert targets > {*_WRITES, "000003.h5", ".run.h5.merged"}


def test_a_kill_repeats_only_the_steps_since_the_checkpoint(job):
    bench.order("crash", 0)
    assert bench.exit_code(bench.forked(lambda: bench.work(job))) == -signal.SIGKILL
    Path("crash-0").unlink()
    bench.work(job)
    assert [resume["step"] for resume in open_run(job.folder.path).provenance["resumes"]] == [3]


@pytest.mark.slow
def test_a_disk_that_fills_at_each_write(job, reference, tmp_path):
    def filled_at(count, job):
        """The kernel's limit on file size stands for the disk; it too cuts a write short."""
        drafts, (_, no_limit), target = itertools.count(), resource.getrlimit(_SIZE), [""]

        def watch(event, arguments):
            is_draft = event == "open" and str(arguments[0]).endswith(".draft")
            if is_draft and counts(arguments[0]) and next(drafts) == count:
                target[0] = Path(arguments[0]).stem[1:]
                resource.setrlimit(_SIZE, (20, no_limit))

        sys.addaudithook(watch)
        try:
            message = bench.work(job)
        except OSError as error:  # while planning, where the command prints it
            message = f"unplanned: {error}"
        resource.setrlimit(_SIZE, (no_limit, no_limit))
        Path("outcome").write_text(f"{target[0]}\n{message}")

    targets = set()
    for count in itertools.count():
        job = bench.moved(job, tmp_path / f"runs{count}")
        assert bench.exit_code(bench.forked(partial(filled_at, count, job))) == 0
        target, message = Path("outcome").read_text().split("\n")
        if not target:
            break
        targets.add(target)
        planning = target in ("job.json", "ticket.json")
        if target != "next_losses.json":  # the run is stored by then, and can do without it
            assert message.startswith("unplanned" if planning else "the disk is full")
        assert not list(job.folder.path.rglob("*.draft"))
        check_remains(job.folder, open_run(reference.folder.path))
        assert bench.work(job) is None
        assert differences(job.folder.path, reference.folder.path) == []
    assert targets > _WRITES


@pytest.mark.slow
def test_kills_at_random_moments(job, tmp_path):
    tally = soak(tmp_path, kills=3, seed=0, overrides=bench.TOY)
    assert tally.total() - tally["runs identical"] == 3
    assert tally["runs identical"] >= 1
