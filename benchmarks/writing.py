"""What storing results costs as a run grows, and how long `landscape status` takes.

python benchmarks/writing.py
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from landscape.results import RunWriter, labelled, open_run
from landscape.results.folder import RunFolder, write_note

MEASURE_EVERY, FLUSH_EVERY = 100, 500  # as at scale=paper
LAYERS = [f"conv{number}" for number in range(13)]


def write(path: Path, steps: int) -> str:
    """A row of `/train` at every step, and 13 kB of incompressible numbers at a measured one."""
    random = np.random.default_rng(0)
    wall, cpu = time.perf_counter(), time.process_time()
    writer = RunWriter(path, {"train": {"steps": steps}}, {})
    for step in range(steps):
        loss, accuracy = random.random(2, dtype=np.float32)
        writer.add("train", step, {"loss": loss, "accuracy": accuracy, "lr": 0.1})
        if step % MEASURE_EVERY == 0:
            values = random.random((len(LAYERS), 256), dtype=np.float32)
            writer.add("activations", step, {"mean": labelled(values, layer=LAYERS, channel=None)})
        if step % FLUSH_EVERY == 0:
            writer.flush()
    merging = time.process_time()
    writer.finish("finished")
    wall, cpu, merging = (
        time.perf_counter() - wall,
        time.process_time() - cpu,
        time.process_time() - merging,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{steps:>9,} steps: {wall / steps * 1e6:.0f} µs a step, {cpu / steps * 1e6:.0f} µs of CPU "
        f"({merging / steps * 1e6:.0f} for the merge); peak memory {peak:.0f} MiB; "
        f"file {path.stat().st_size / 1e6:.1f} MB"
    )


def time_opening(path: Path, measurements: int) -> str:
    """An own loop's file, where each measurement is a segment of its own."""
    writer, start = RunWriter(path, {}, {}), time.perf_counter()
    for step in range(measurements):
        writer.add("train", step, {"loss": 1.0})
        for group in ("loss", "gradient", "beta"):
            writer.add(group, step, {"value": labelled(np.ones(4), multiple=[0.5, 1, 2, 4])})
        writer.flush()
    writer.suspend()
    writing, start = time.perf_counter() - start, time.perf_counter()
    assert len(open_run(path)["beta"].step) == measurements
    return (
        f"opening an unfinished run of {measurements:,} measurements: "
        f"{time.perf_counter() - start:.2f} s; writing one: {writing / measurements * 1e3:.1f} ms"
    )


def time_status(result: Path, runs_dir: Path, runs: int) -> str:
    """The whole command on finished runs, which are the slowest to look at."""
    for number in range(runs):
        folder = RunFolder(runs_dir / "study" / f"run{number}")
        folder.path.mkdir(parents=True)
        write_note(folder.job, {})
        shutil.copy(result, folder.result)
    before, wall = os.times(), time.perf_counter()
    table = subprocess.check_output(
        [sys.executable, "-m", "landscape", "status", runs_dir], text=True
    )
    after, wall = os.times(), time.perf_counter() - wall
    assert f"{runs} finished" in table
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return f"status of {runs} runs: {wall:.2f} s, {cpu:.2f} s of CPU"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[15_000, 150_000])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--measurements", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        paths = {steps: Path(scratch, f"{steps}.h5") for steps in arguments.steps}
        for steps, path in paths.items():
            # A fresh process each, so that each has its own peak memory.
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                print(fresh.submit(write, path, steps).result())
        print(time_status(paths[min(paths)], Path(scratch, "runs"), arguments.runs))
        print(time_opening(Path(scratch, "unfinished.h5"), arguments.measurements))
