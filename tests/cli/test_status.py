import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from landscape.cli.main import main
from landscape.monitoring import squeue
from landscape.monitoring.queue import Sweep, sweeps_folder
from landscape.results import RunWriter
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder, write_note


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(name):
    folder = RunFolder(Path("runs/study", name))
    folder.path.mkdir(parents=True)
    write_note(folder.job, {"config": {"train": {"steps": 9}}})
    return folder


def begun(name, loss=0.5):
    folder = planned(name)
    writer = RunWriter(folder.result, {"train": {"steps": 9}}, {})
    writer.add("train", 3, {"loss": loss})
    write_note(folder.progress, {"step": 4, "loss": loss})
    return writer


def status(capsys, *arguments):
    assert main(["status", "--json", *arguments]) == 0
    listed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    return {Path(entry["path"]).name: entry for entry in listed}


def test_every_state_is_told_apart(capsys):
    begun("finished").finish("finished")
    begun("diverged", math.nan).finish("diverged")
    begun("failed").finish("failed", "KeyError: '[red]'\n\nTraceback")
    begun("interrupted").suspend()
    planned("unstarted")
    running = begun("running")
    planned("unreadable").result.write_text("not HDF5")
    sweep = Sweep(sweeps_folder(Path("runs")) / "sweep")
    sweep.issue_ticket(planned("queued"), 0)

    with lock_for(sweep.path):
        found = status(capsys)
        main(["status"])
    table = capsys.readouterr().out
    running.suspend()

    assert len(found) == 8
    assert all(entry["status"] == name for name, entry in found.items())
    for name in ("finished", "failed", "interrupted", "running"):
        assert [found[name][key] for key in ("step", "steps", "loss")] == [4, 9, 0.5]
        assert [f"study/{name}", name, "4/9", "0.5"] in map(str.split, table.splitlines())
    assert found["failed"]["error"] == "KeyError: '[red]'"
    assert "KeyError: '[red]'" in table
    assert "unreadable/run.h5 is damaged" in table
    assert status(capsys)["queued"]["status"] == "unstarted"  # its sweep has gone


@pytest.mark.parametrize("content", [b"", b"3", b"[1]", b'{"other": 1}', b"\xff\0"])
def test_damaged_notes_hide_nothing(capsys, content):
    folder = planned("run")
    for note in (folder.job, folder.ticket, folder.progress):
        note.write_bytes(content)
    assert status(capsys)["run"]["status"] == "unstarted"


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    """Two runs of Slurm job 7. Returns a function that sets what squeue does."""
    sweep = Sweep(sweeps_folder(Path("runs")) / "sweep")
    sweep.logs.mkdir(parents=True)
    (sweep.logs / "7_submission.sh").touch()
    for index in range(2):
        sweep.issue_ticket(planned(f"run{index}"), index)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    Path("squeue").touch(0o755)
    return lambda script: Path("squeue").write_text(f"#!/bin/sh\n{script}\n")


def test_slurm_is_asked_once(submitted, capsys):
    submitted("echo >> asked; echo 7_1; echo 70_0")
    assert [entry["status"] for entry in status(capsys).values()] == ["unstarted", "queued"]
    assert Path("asked").read_text() == "\n"


@pytest.mark.parametrize("script", ["echo down >&2; exit 1", "exec sleep 60"])
def test_while_slurm_is_silent_its_runs_count_as_queued(submitted, capsys, monkeypatch, script):
    monkeypatch.setattr(squeue, "_SECONDS_FOR_SLURM_TO_ANSWER", 0.2)
    submitted(script)
    entry = status(capsys)["run0"]
    assert entry["status"] == "queued"
    assert "squeue failed" in entry["error"]


def test_a_users_own_loop_is_listed(capsys):
    writer = RunWriter(Path("mine/a.h5"), {}, {})
    writer.add("beta", 50, 1.0)
    writer.suspend()
    entry = status(capsys, "mine")["a.h5"]
    assert (entry["status"], entry["step"]) == ("interrupted", 51)


def test_reading_never_imports_torch():
    begun("finished").finish("finished")
    begun("interrupted").suspend()
    script = (
        "import sys, landscape; from landscape.cli.main import main; main(['status']);"
        "landscape.open_run('runs/study/interrupted'); sys.exit('torch' in sys.modules)"
    )
    assert "1 finished" in subprocess.check_output([sys.executable, "-c", script], text=True)
