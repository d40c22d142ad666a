"""`landscape status`, `figures` and `report` on many runs: copies of two, under other seeds."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py

from benchmarks.timing import report, seconds
from landscape.results.folder import RunFolder, write_note

_ARMS = ["vgg11-plain-lr0.1-seed0-*", "vgg11-batch-lr0.1-seed0-*"]
_REFERENCE = Path(__file__).parents[1] / "runs" / "reference" / "vgg"


def many_runs(count: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runs, out = Path(scratch, "runs"), ["--out", Path(scratch, "out")]
        copy_runs(runs, count)
        for command, *options in (["status"], ["figures", *out], ["report", *out]):
            arguments = [sys.executable, "-m", "landscape", command, runs, *options]
            took = seconds(lambda: subprocess.check_output(arguments))  # noqa: B023
            report(f"landscape {command}, {count:,} runs", f"{took:.1f} s")


def copy_runs(runs: Path, count: int) -> None:
    originals = [next(_REFERENCE.glob(f"{arm}/run.h5")) for arm in _ARMS]
    for number in range(count):
        seed, arm = divmod(number, len(originals))
        folder = RunFolder(runs / "vgg" / f"run{number}")
        folder.path.mkdir(parents=True)
        write_note(folder.job, {})
        shutil.copy(originals[arm], folder.result)
        with h5py.File(folder.result, "r+") as file:
            file.attrs["config"] = json.dumps(json.loads(file.attrs["config"]) | {"seed": seed})
