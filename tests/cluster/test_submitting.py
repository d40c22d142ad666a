"""What reaches sbatch and squeue, told by two scripts that stand in for them."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from landscape.cli.main import main
from landscape.experiment import supervise
from landscape.monitoring import squeue, watch
from landscape.results import RunWriter
from landscape.results.folder import RunFolder
from tests.training import bench

SBATCH = 'cat "$1" >> script; env > environment; echo "Submitted batch job 7$WHERE"'
SQUEUE = 'echo "$@" >> asked; case "$* " in *"$ONLY_WITH"*) cat jobs;; esac'


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path))
    for name, script in {"sbatch": SBATCH, "squeue": SQUEUE, "srun": "", "sacct": ""}.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    Path("jobs").write_text("7\n")
    Path("asked").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def clock(monkeypatch):
    """Only the watcher's sleep moves it. `events` happen at their second."""
    clock = SimpleNamespace(now=0, events={}, monotonic=lambda: clock.now)

    def sleep(seconds):
        clock.now += seconds
        assert clock.now < 10_000, "it watches for ever"
        for second in [second for second in clock.events if second <= clock.now]:
            clock.events.pop(second)()

    clock.sleep = sleep
    monkeypatch.setattr(supervise, "time", clock)
    monkeypatch.setattr(watch, "time", clock)
    return clock


def submit(line=""):
    overrides = line.replace("@", "hydra.launcher.").split()
    return main(["run", *bench.toy("launcher=slurm", "device=auto", *overrides)])


def options(*names):
    rows = (row.removeprefix("#SBATCH --") for row in Path("script").read_text().splitlines())
    return [row for row in rows if row.startswith(names)]


def interrupt():
    raise KeyboardInterrupt


def finish():
    (folder,) = map(RunFolder, Path("runs/default").iterdir())
    RunWriter(folder.result, {}, {}).finish("finished")


def leave_the_queue():
    Path("jobs").write_text("")


@pytest.fixture(autouse=True)
def _no_summary(monkeypatch):
    monkeypatch.setattr("landscape.cli.summary.print_summary", lambda *arguments: None)


PAPER = "scale=paper data=images"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", "cpus-per-task=1"),
        (PAPER, "cpus-per-task=1 gpus-per-node=1"),
        (f"{PAPER} device=cpu", "cpus-per-task=1"),
        ("device=cuda @gres=scratch:10", "cpus-per-task=1 gpus-per-node=1 gres=scratch:10"),
        ("device=cuda @gres=gpu:a100:1", "cpus-per-task=1 gres=gpu:a100:1"),
        ("device=cuda @gpus_per_node=0", "cpus-per-task=1"),
        ("device=cuda @cpus_per_gpu=4", "cpus-per-gpu=4 gpus-per-task=1"),
        ("device=cuda +@additional_parameters.gpus=a100:1", "cpus-per-task=1 gpus=a100:1"),
        ("+@additional_parameters.cpus-per-task=3", "cpus-per-task=3"),
    ],
)
def test_a_gpu_is_asked_for_once_and_only_if_needed(clock, line, expected):
    clock.events[0] = interrupt
    assert submit(line) == 130
    assert options("cpus", "gpus", "gres") == expected.split()


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("time=4:00:00", ["requeue", "signal=USR2@120", "time=4:00:00"]),
        ("time=0:04:00", ["requeue", "signal=USR2@60", "time=0:04:00"]),
        ("time=2:40", ["requeue", "signal=USR2@40", "time=2:40"]),
        ("time=0-0:2", ["requeue", "signal=USR2@30", "time=0-0:2"]),
        ("requeue=false", ["no-requeue", "signal=USR2@120", "time=120"]),
    ],
)
def test_the_warning_and_requeueing_follow_a_sites_own_options(clock, option, expected):
    clock.events[0] = interrupt
    submit(f"++@additional_parameters.{option}")
    assert options("requeue", "no-requeue", "signal", "time") == expected


def test_a_cluster_without_gpus_is_told_the_way_out(capsys):
    Path("sbatch").write_text("#!/bin/sh\necho Invalid generic resource >&2; exit 1\n")
    assert submit(PAPER) == 2
    assert "pass device=cpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("device=cuda:1", "gets one GPU"),
        ("hydra.launcher.cpus_per_gpu=4", "not both"),
        ("hydra.launcher.comment='one\ntwo'", "one line"),
    ],
)
def test_what_no_job_could_get_is_refused_before_anything_is_made(override, cause, capsys):
    assert main(["run", "launcher=slurm", "hydra.launcher.cpus_per_task=2", override]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("runs").exists()


def test_an_allocations_variables_stay_behind_and_the_users_go_along(clock, monkeypatch):
    allocation = ["SLURM_JOB_ID", "SLURM_CPU_BIND", "SRUN_CPUS_PER_TASK", "SBATCH_MEM_BIND"]
    allocation += ["SLURM_MEM_PER_CPU", "CUDA_VISIBLE_DEVICES"]
    chosen = ["SLURM_CONF", "SBATCH_ACCOUNT", "LANDSCAPE_CACHE"]
    for name in allocation + chosen:
        monkeypatch.setenv(name, os.environ.get(name, "3"))
    clock.events[0] = interrupt
    submit()
    passed = {row.partition("=")[0] for row in Path("environment").read_text().splitlines()}
    assert passed & {*allocation, *chosen} == set(chosen)
    assert {*allocation, *chosen} <= os.environ.keys()


@pytest.mark.parametrize(
    ("line", "variables"),
    [
        ("+@additional_parameters.clusters=far", {}),
        ("+@additional_parameters.clusters=near,far", {"WHERE": " on cluster far"}),
        ("", {"SBATCH_CLUSTERS": "far"}),
        ("", {"SLURM_CLUSTERS": "far"}),
    ],
)
def test_a_sweep_on_another_cluster_is_found_there(clock, monkeypatch, capsys, line, variables):
    monkeypatch.setenv("ONLY_WITH", "-M far ")
    with monkeypatch.context() as shell:
        for name, value in variables.items():
            shell.setenv(name, value)
        clock.events[100] = interrupt
        assert submit(line) == 130
    assert "scancel -M far 7" in capsys.readouterr().out
    assert (bench.statuses(), submit(line)) == (["queued"], 0)
    assert Path("script").read_text().count("#!/bin/bash") == 1


def test_an_hour_of_watching_asks_slurm_about_every_other_minute(clock):
    clock.events[3600] = finish
    assert submit() == 0
    assert clock.now == 3600  # the folder tells of the end, without Slurm
    assert 30 <= len(Path("asked").read_text().splitlines()) <= 34


@pytest.mark.parametrize(("appears", "status"), [(30, 0), (9999, 1)])
def test_a_result_may_appear_after_its_job_has_gone(clock, appears, status):
    clock.events |= {14: leave_the_queue, appears: finish}
    assert submit() == status
    assert clock.now < 60


@pytest.mark.parametrize(
    ("answer", "waits"),
    [
        ("RUNNING 2030-01-01T00:00:00", True),
        ("RUNNING N/A", False),
        ("COMPLETING 2030-01-01T00:00:00", False),
        ("", True),
    ],
)
def test_a_grace_time_is_told_from_a_cancellation(answer, waits):
    Path("jobs").write_text(answer)
    assert squeue.is_in_grace_time("7") == waits
