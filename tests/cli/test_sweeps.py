"""Whole commands on this machine: signals, failures, crashes, and two commands at once."""

import io
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import joblib
import psutil
import pytest
from rich.console import Console

from landscape.cli.display import showing_progress
from landscape.cli.main import main
from landscape.monitoring.watch import Watch
from landscape.results import open_run
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder, write_note
from landscape.training import checkpoint
from scripts.soak import differences
from tests.training import bench
from tests.training.bench import Command, wait_for
from tests.training.toy import GATE_STEP

LOCAL = ("launcher=local", "hydra.launcher.n_jobs=2")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return bench.uninterrupted(tmp_path_factory.mktemp("expected"), "seed=0,1,2")


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch, expected):
    monkeypatch.chdir(bench.furnish(tmp_path))


def run(*overrides):
    return main(["run", *bench.toy(*overrides)])


def checkpoint_step(seed):
    return checkpoint.read(RunFolder(bench.states()[seed].path).checkpoint)["step"]


def assert_as_expected(expected):
    for seed, state in bench.states().items():
        assert differences(state.path, expected[seed]) == []


def test_failures_are_listed_the_others_go_on_and_only_failures_are_retried(expected, capsys):
    bench.order("fail", 0)
    bench.order("exit", 1)
    assert run("seed=0,1,2") == 1
    listed = capsys.readouterr().err.splitlines()
    assert any("seed0" in line and "absent.txt" in line for line in listed)
    assert any("seed1" in line and "gave up" in line for line in listed)
    assert bench.statuses() == ["failed", "failed", "finished"]

    Path("fail-0").unlink()
    Path("exit-1").unlink()
    assert run("seed=0,1,2") == 0
    assert "2 to do, 1 already finished" in capsys.readouterr().out
    assert_as_expected(expected)


def test_an_error_before_an_attempt_fails_that_run_alone(monkeypatch, capsys):
    errors = [RuntimeError("no threads")]

    def set_threads(count):
        if errors:
            raise errors.pop()

    monkeypatch.setattr("torch.set_num_threads", set_threads)
    assert run("seed=0,1") == 1
    assert "failed: RuntimeError: no threads" in capsys.readouterr().err
    assert bench.statuses() == ["failed", "finished"]


def test_a_damaged_result_is_named_and_left_alone(capsys):
    run("seed=0")
    result = RunFolder(bench.states()[0].path).result
    result.write_bytes(b"cut short")
    assert run("seed=0,1") == 1
    assert f"{result} is damaged" in capsys.readouterr().err
    assert (bench.statuses(), result.read_bytes()) == (["unreadable", "finished"], b"cut short")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_stops_a_serial_sweep(expected, number):
    bench.order("hold", 0)
    with Command("seed=0,1") as command:
        bench.wait_until_held(0)
        assert bench.statuses() == ["running", "queued"]
        os.killpg(command.pid, number)
        assert command.wait() == 130
    assert (bench.statuses(), checkpoint_step(0)) == (["interrupted", "unstarted"], GATE_STEP + 1)
    assert run("seed=0,1") == 0
    assert_as_expected(expected)


@pytest.mark.slow
def test_signals_to_all_processes_spare_the_pool_though_a_worker_is_idle(expected):
    bench.order("hold", 0, 1)
    with Command("seed=0,1", *LOCAL) as command:
        bench.wait_until_held(0, 1)
        bench.release(1)
        wait_for(lambda: ": finished" in command.output)
        os.killpg(command.pid, signal.SIGINT)
        os.killpg(command.pid, signal.SIGTERM)
        assert command.wait() == 130
        assert "Traceback" not in command.output
    assert (bench.statuses(), checkpoint_step(0)) == (["interrupted", "finished"], GATE_STEP + 1)
    assert run("seed=0,1") == 0
    assert_as_expected(expected)


@pytest.mark.slow
def test_ctrl_c_while_the_workers_start_is_quiet():
    def both_workers_exist():
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(command.pid).children()
            return sum("--process-name" in child.cmdline() for child in children) == 2

    bench.order("hold", 0, 1)
    with Command("seed=0,1", *LOCAL) as command:
        wait_for(both_workers_exist)
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait() == 130
        assert "KeyboardInterrupt" not in command.output
    assert bench.statuses() == ["unstarted"] * 2


@pytest.mark.slow
def test_a_signal_to_the_command_alone_reaches_its_workers(expected):
    shutil.copytree(expected[1], Path("runs/default", expected[1].name))
    bench.order("hold", 0)
    with Command("seed=0,1", "threads=null", *LOCAL) as command:
        bench.wait_until_held(0)
        os.kill(command.pid, signal.SIGTERM)
        wait_for(lambda: list(Path("runs/.sweeps").glob("*/stop")))
        bench.release(0)
        assert command.wait() == 130
    assert (bench.statuses(), checkpoint_step(0)) == (["interrupted", "finished"], GATE_STEP + 1)
    # The finished run still counts, so that the other has the threads it had the first time.
    threads = open_run(bench.states()[0].path).provenance["threads"]
    assert threads == max(1, joblib.cpu_count() // 2)


@pytest.mark.slow
def test_a_killed_worker_fails_its_own_run_alone(expected):
    bench.order("hold", 0, 1)
    bench.order("crash", 1)
    with Command("seed=0,1,2", *LOCAL) as command:
        bench.wait_until_held(0, 1)
        bench.release(1)
        assert command.wait() == 1
        assert "1 of 3 runs did not finish" in command.output
    states = bench.states()
    assert bench.statuses() == ["finished", "failed", "finished"]
    assert "killed" in states[1].error
    assert differences(states[0].path, expected[0]) == []


@pytest.mark.slow
def test_commands_typed_at_once_share_the_runs_out(expected):
    bench.order("hold", 0)
    with Command("seed=0,1") as one, Command("seed=0,1") as other:
        bench.wait_until_held(0)
        wait_for(lambda: "to do" in one.output and "to do" in other.output)
        assert sorted("2 to do" in command.output for command in (one, other)) == [False, True]
        assert run("seed=0,1,2") == 0
        assert bench.statuses() == ["running", "queued", "finished"]
        bench.release(0)
        assert one.wait() == other.wait() == 0
    assert not any(open_run(s.path).provenance["resumes"] for s in bench.states().values())
    assert_as_expected(expected)


@pytest.mark.slow
def test_a_killed_command_blocks_nobody(expected):
    bench.order("hold", 0)
    with Command("seed=0,1"):
        bench.wait_until_held(0)
    assert bench.statuses() == ["interrupted", "unstarted"]
    assert run("seed=0,1") == 0
    assert_as_expected(expected)


def test_a_terminal_gets_bars_and_names_stay_text(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    folder = RunFolder(Path("runs/default/[red]net-seed0-0123"))
    folder.path.mkdir(parents=True)
    write_note(folder.job, {"config": {"train": {"steps": 2000}}})
    write_note(folder.progress, {"step": 500, "loss": 0.25, "seconds_per_step": 0.1})
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, width=120, _environ={"TERM": "xterm"})
    with lock_for(folder.result), showing_progress(Watch([folder.result]).look, console):
        pass
    for shown in ("0 of 1 runs", "[red]net-seed0", "step 500/2,000, loss 0.25, 0:02:30 left"):
        assert shown in screen.getvalue()


def test_the_metrics_share_of_a_run_is_forecast_once():
    folder = RunFolder(Path("runs/default/net-seed0-0123"))
    folder.path.mkdir(parents=True)
    write_note(folder.job, {"config": {"train": {"steps": 2000}}})
    write_note(folder.progress, {"step": 500, "shares": {"sharpness": 0.25, "loss_band": 0.05}})
    watch, looks, screen = Watch([folder.result]), [], io.StringIO()

    def look():
        looks.append(watch.look())
        return looks[-1]

    with lock_for(folder.result), showing_progress(look, Console(file=screen, width=120)):
        wait_for(lambda: looks)
    line = "net-seed0: metrics will take 30% of its time (sharpness 25%, loss_band 5%)"
    assert (len(looks) > 1, screen.getvalue().count(line)) == (True, 1)
