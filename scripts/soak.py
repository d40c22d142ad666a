"""Kill `landscape run` at seeded random moments, and compare with a run that nothing interrupted.

python scripts/soak.py --kills 50
"""

import argparse
import io
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch

from landscape.cli.main import main as landscape
from landscape.monitoring.state import states_of
from landscape.results import Run, open_run
from landscape.results.folder import RunFolder
from landscape.training import checkpoint

RUN = (
    *("model.width=1", "noise=paper", "optimizer.momentum=0.9", "optimizer.lr=0.01"),
    *("schedule=cosine", "train.augment=true", "train.steps=60", "train.batch_size=8"),
    *("measure.every=9", "test.every=null", "checkpoint.every=5", "device=cpu", "threads=1"),
)


def differences(folder: Path, reference: Path) -> list[str]:
    """What is not bit for bit the same in two ended runs: rows, settings and final state."""
    one, other = (dict(_leaves(_contents(path))) for path in (folder, reference))
    return sorted(key for key in one | other if one.get(key) != other.get(key))


def _contents(folder: Path) -> dict[str, Any]:
    run = open_run(folder)
    final = checkpoint.read(RunFolder(folder).checkpoint) if run.status == "finished" else None
    settings = {name: table.attrs for name, table in run.items()}
    return {"status": run.status, "rows": run, "settings": settings, "state": final}


def _leaves(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, Mapping):
        for key, child in node.items():
            yield from _leaves(child, f"{name}/{key}")
    elif isinstance(node, np.ndarray | torch.Tensor):
        array = node.numpy() if isinstance(node, torch.Tensor) else node
        yield name, (array.dtype, array.shape, array.tobytes())
    else:
        yield name, repr(node)


def check_remains(folder: RunFolder, reference: Run) -> str:
    """Check what a kill left behind, and say how far the run had come."""
    try:
        run = open_run(folder.result)
    except FileNotFoundError:
        return "before the first write"
    for group, table in run.items():
        expected = reference[group].select(slice(len(table.step)))
        assert dict(_leaves(table)) == dict(_leaves(expected)), f"wrong rows in {group}"
    (state,) = states_of([folder.result])
    assert state.status in ("interrupted", "finished"), state
    if not folder.checkpoint.exists():
        return "before the first checkpoint"
    step = checkpoint.read(folder.checkpoint)["step"]
    assert step <= len(run["train"].step), "the checkpoint is ahead of the rows"
    return "during training" if step < len(reference["train"].step) else "after the last step"


def soak(place: Path, kills: int, seed: int, overrides: Sequence[str] = RUN) -> Counter[str]:
    """Each run is killed until one attempt gets through; then the next run begins."""

    def command(name: str) -> None:
        with redirect_stdout(io.StringIO()):
            assert landscape(["run", *overrides, f"runs_dir='{place / name}'"]) == 0

    def attempt(name: str, seconds: float | None) -> bool:
        """Whether it got through. A fork, because importing torch takes longer than the run."""
        process = multiprocessing.get_context("fork").Process(target=command, args=(name,))
        process.start()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9), f"the command ended with {process.exitcode}"
        return process.exitcode == 0

    command("reference")
    (reference,) = (place / "reference").glob("default/*")
    started = time.monotonic()
    attempt("timed", None)
    duration = time.monotonic() - started

    moments, tally = random.Random(seed), Counter[str]()
    while kills:
        name = f"soaked{tally['runs identical']}"
        folder = RunFolder(place / name / "default" / reference.name)
        while not attempt(name, moments.uniform(0, duration) if kills else None):
            kills -= 1
            tally[f"kills {check_remains(folder, open_run(reference))}"] += 1
        assert not (wrong := differences(folder.path, reference)), f"{name} differs in {wrong}"
        tally["runs identical"] += 1
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="of the run; by default a tiny noisy VGG")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not __debug__:
        sys.exit("the checks are assertions, so leave out -O")
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
    with tempfile.TemporaryDirectory() as scratch:
        found = soak(Path(scratch), arguments.kills, arguments.seed, [*RUN, *arguments.overrides])
    for what, count in sorted(found.items()):
        print(f"{count:4} {what}")
