import os
import re
import signal
from pathlib import Path

import pytest
import torch

from landscape.cli.main import main
from landscape.experiment import supervise
from landscape.monitoring import watch
from landscape.results import open_run
from landscape.results.folder import RunFolder
from landscape.training import checkpoint
from scripts.soak import differences
from tests.training import bench
from tests.training.bench import Command, wait_for
from tests.training.toy import GATE_STEP

pytestmark = [pytest.mark.slurm, pytest.mark.slow]

SITE = """\
# @package _global_
defaults:
  - slurm

hydra:
  launcher:
    partition: other
    account: physics
    timeout_min: 30
    mem_gb: 1
    array_parallelism: 2
"""
STUDY = "# @package _global_\noptimizer:\n  eps: {}\n"


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path / "my work"))
    monkeypatch.setattr(supervise, "_SECONDS_BETWEEN_LOOKS", 0.5)
    monkeypatch.setattr(watch, "_SECONDS_BETWEEN_QUERIES", (1, 2))
    monkeypatch.setattr(watch, "SECONDS_FOR_A_LATE_FILE", 1)


def job_id(command):
    return wait_for(lambda: re.search(r"Slurm job (\d+)", command.output))[1]


def resumes(state):
    return [resume["step"] for resume in open_run(state.path).provenance["resumes"]]


def test_an_array_outlives_a_time_limit_a_requeue_and_an_edit(slurm, tmp_path, capsys):
    for name, text in {"launcher/site": SITE, "experiment/study": STUDY.format(1e-3)}.items():
        Path("conf", name).parent.mkdir(parents=True)
        Path("conf", f"{name}.yaml").write_text(text)
    sweep = ("--config-dir=conf", "experiment=study", "launcher=site", "seed=0,1,2")
    bench.order("hold", 0, 1)

    with Command(*sweep) as command:
        array = job_id(command)
        expected = bench.uninterrupted(tmp_path / "alone", "seed=0,1,2", "optimizer.eps=1e-3")
        bench.wait_until_held(0, 1)
        assert bench.statuses() == ["running", "running", "queued"]
        settings = set(slurm("scontrol", "show", "job", f"{array}_0").split())
        assert {"Partition=other", "Account=physics", "TimeLimit=00:30:00"} < settings
        assert "MinMemoryNode=1G" in settings

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SQUEUE_PARTITION", "main")  # a user's default, which hides these jobs
            assert main(["run", *bench.toy(*sweep)]) == 0
        assert "0 to do, 2 already running, 1 already queued" in capsys.readouterr().out
        assert set(slurm("squeue", "--noheader", "--format=%F").split()) == {array}

        Path("conf/experiment/study.yaml").write_text(STUDY.format(0.5))
        slurm("scancel", "--signal=USR2", f"{array}_0")
        slurm("scontrol", "requeue", f"{array}_1")
        assert command.wait() == 0
        assert "accounting" not in command.output  # this cluster has no sacct, and needs none

    states = bench.states()
    assert [resumes(states[seed]) for seed in range(3)] == [[GATE_STEP + 1], [GATE_STEP + 1], []]
    for seed, state in states.items():
        assert differences(state.path, expected[seed]) == []


def test_cancelled_and_failed_jobs_are_listed_and_typing_again_resumes(slurm, tmp_path):
    sweep = ("launcher=slurm", "seed=0,1,2", "hydra.launcher.array_parallelism=1")
    bench.order("fail", 0)
    bench.order("hold", 1)
    with Command(*sweep) as command:
        array = job_id(command)
        bench.wait_until_held(1)
        assert "JobState=FAILED" in slurm("scontrol", "show", "job", f"{array}_0")
        slurm("scancel", array)
        assert command.wait() == 1
        assert "3 of 3 runs did not finish" in command.output
        assert "absent.txt" in command.output
    assert bench.statuses() == ["failed", "interrupted", "unstarted"]
    cancelled = bench.states()[1].path
    assert checkpoint.read(RunFolder(cancelled).checkpoint)["step"] == GATE_STEP + 1

    bench.order("hold", 1)  # behind the checkpoint, so it holds only a run that starts over
    with Command("launcher=slurm", "seed=1") as command:  # one job, which is no array
        job_id(command)
        os.killpg(command.pid, signal.SIGINT)  # this stops the watching, and not the job
        assert command.wait() == 130
    expected = bench.uninterrupted(tmp_path / "alone", "seed=1")
    wait_for(lambda: bench.statuses()[1] not in ("queued", "running"))
    assert differences(cancelled, expected[1]) == []


def test_a_job_that_is_pre_empted_with_a_grace_time_is_requeued(slurm, tmp_path):
    bench.order("hold", 0)
    with Command("launcher=slurm", "hydra.launcher.partition=other") as command:
        job = job_id(command)
        expected = bench.uninterrupted(tmp_path / "alone")
        bench.wait_until_held(0)
        slurm("sbatch", "--partition=urgent", "--cpus-per-task=24", "--wrap=touch urgent")
        assert command.wait() == 0
    assert Path("urgent").exists()
    assert "Restarts=1" in slurm("scontrol", "show", "job", job)
    assert "Pre-empted" in next(Path("runs").glob(".sweeps/*/logs/*.out")).read_text()
    (state,) = bench.states().values()
    assert (resumes(state), differences(state.path, expected[0])) == ([GATE_STEP + 1], [])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize(
    "asking",
    [
        ["device=cuda", "hydra.launcher.cpus_per_gpu=2"],
        ["device=cuda"],
        ["device=auto", "hydra.launcher.gres=gpu:1"],
    ],
    ids=" ".join,
)
def test_a_job_that_was_given_a_gpu_and_finds_none_fails(slurm, asking):
    with Command("launcher=slurm", *asking) as command:
        assert "gres:gpu:1" in slurm("scontrol", "show", "job", job_id(command))
        assert command.wait() == 1
        assert "asked Slurm for a GPU" in command.output
    assert [(state.status, state.step) for state in bench.states().values()] == [("failed", 0)]


def test_submitting_from_the_repository_root_inside_an_allocation(slurm, tmp_path, monkeypatch):
    allocation = {"JOB_ID": "999", "CPU_BIND": "mask_cpu:0x8000000000", "MEM_PER_CPU": "7000"}
    for name, value in allocation.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.chdir(Path(__file__).parents[2])
    run = ["model=dln", "data=regression", "model.depth=2", "train.steps=2", "optimizer.lr=1e-6"]
    launcher = ["launcher=slurm", "hydra.launcher.cpus_per_task=2", "hydra.launcher.mem_gb=1"]
    run.append(f"runs_dir='{tmp_path}/runs'")
    process = bench.forked(lambda: main(["run", *run, *launcher]))
    assert bench.exit_code(process) == 0
    (state,) = bench.states(tmp_path / "runs").values()
    assert (state.status, open_run(state.path).provenance["threads"]) == ("finished", 2)


def test_a_refused_sweep_says_why_and_blocks_nothing(slurm):
    with Command("launcher=slurm", "seed=0,1", "hydra.launcher.partition=nowhere") as command:
        assert command.wait() == 2
        assert "invalid partition" in command.output.lower()
    assert bench.statuses() == ["unstarted", "unstarted"]


def test_a_job_finds_the_code_of_a_study_in_another_folder(slurm, tmp_path):
    assert main(["new", str(tmp_path / "a study")]) == 0
    brief = ("experiment=example", "seed=0", "model.activation=tanh", "train.steps=2")
    assert main(["run", f"--study={tmp_path / 'a study'}", *brief, "launcher=slurm"]) == 0
    assert open_run(bench.states()[0].path)["concentration"].step.tolist() == [0]
