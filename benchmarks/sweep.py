"""Whole commands, start-up included."""

import subprocess
import sys
import tempfile

from benchmarks.timing import compare, report, seconds

_FOUR_RUNS = ["seed=0,1,2,3", "train.batch_size=128", "train.steps=300", "measure.every=50"]


def local_sweep() -> None:
    serial, local = ([*_FOUR_RUNS, f"launcher={launcher}"] for launcher in ("serial", "local"))
    outcome = compare(lambda: _run(serial), lambda: _run(local), budget=0, warm_up=False)
    report("Four runs of 300 steps: in turn / launcher=local", outcome)


def paper_run(data_path: str | None) -> None:
    overrides = ["scale=paper", "device=cuda", *([f"data.path={data_path}"] if data_path else [])]
    _run([*overrides, "--dry-run"])  # downloads and decodes the data
    report("One paper-size run with the five metrics", f"{_run(overrides):.0f} s")


def _run(overrides: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "landscape", "run", f"runs_dir={folder}", *overrides]
        return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
