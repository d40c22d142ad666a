"""Train one run or a sweep. Type the same command again to finish what is left of it.

landscape run experiment=demo
landscape run norm=none,batch seed=0,1,2 optimizer.lr=0.05 launcher=local
landscape run data=cifar10 model=vgg16 model.width=16 'metrics=[beta_smoothness]'
landscape run +metrics.mine._target_=my_module.my_metric
"""

import argparse
import secrets
import shlex
import shutil
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import OmegaConf
from rich.console import Console

from landscape.errors import InputError
from landscape.experiment.checks import checked
from landscape.experiment.compose import compose_jobs, group_options
from landscape.locks import has_locks
from landscape.results.files import discard_lock, lock_for
from landscape.results.queue import Sweep, sweeps_folder
from landscape.results.run import COMPLETE
from landscape.results.state import ACTIVE, RunState, states_of

if TYPE_CHECKING:
    from landscape.experiment.planning import PlannedRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="commas make a sweep")
    parser.add_argument("-m", "--multirun", action="store_true", help="accepted; never needed")
    add_config_dir(parser)
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the runs, and stop")
    parser.add_argument("--show-config", action="store_true", help="print every key, and stop")
    lines = (f"{group}: {', '.join(options)}" for group, options in group_options().items())
    wrapped = (
        textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    ") for line in lines
    )
    parser.epilog = "config groups:\n" + "\n".join(wrapped)


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-cd",
        "--config-dir",
        type=Path,
        metavar="DIR",
        help="your own config groups, such as DIR/metrics/mine.yaml (or set LANDSCAPE_CONFIG_DIR)",
    )


def main(arguments: argparse.Namespace) -> int:
    composed = compose_jobs(arguments.overrides, arguments.config_dir)
    configs = [checked(job.config) for job in composed]
    if arguments.show_config:
        print("---\n".join(map(OmegaConf.to_yaml, configs)), end="")
        return 0
    if len({(c["runs_dir"], str(j.launcher)) for c, j in zip(configs, composed, strict=True)}) > 1:
        raise InputError("a sweep has one runs_dir and one launcher")
    # These load torch, so they come after the mistakes that can be found at once.
    from landscape.experiment.launch import Launcher
    from landscape.experiment.planning import claim, plan
    from landscape.experiment.supervise import supervise

    launcher, runs_dir = Launcher(composed[0].launcher), Path(configs[0]["runs_dir"])
    launcher.check(runs_dir, configs)
    if not arguments.dry_run and not has_locks(runs_dir):
        raise InputError(
            f"the file system of {runs_dir} has no flock, which keeps two jobs from writing one "
            "run. Choose another runs_dir, or have it mounted with locks (Lustre: -o flock)"
        )
    jobs = plan(composed, runs_here=launcher.kind != "slurm")
    console = Console(highlight=False, markup=False, soft_wrap=True)
    if arguments.dry_run:
        for job, state in zip(jobs, _states(jobs), strict=True):
            console.out(
                f"{state.status if job.folder.path.exists() else 'new':12}{_short(state.path)}"
            )
        console.out(_count(len(jobs)))
        return 0

    with _new_sweep(runs_dir) as sweep:
        claimed = claim(jobs, sweep)
        _announce(jobs, claimed, console)
        failures = supervise(launcher, claimed, sweep, len(jobs), console) if claimed else {}
        stopped = sweep.stop_request.exists()
    states = _states(jobs)
    _print_outcome(states, runs_dir, console)
    if not _print_unfinished(states, failures):
        return 0
    return 130 if stopped else 1


@contextmanager
def _new_sweep(runs_dir: Path) -> Iterator[Sweep]:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    sweep = Sweep(sweeps_folder(runs_dir) / name)
    sweep.path.mkdir(parents=True)
    try:
        with lock_for(sweep.path):
            yield sweep
    finally:
        discard_lock(sweep.path)
        if not sweep.logs.exists():
            shutil.rmtree(sweep.path, ignore_errors=True)


def _states(jobs: Sequence["PlannedRun"]) -> list[RunState]:
    return states_of(job.folder.result for job in jobs)


def _announce(
    jobs: Sequence["PlannedRun"], claimed: Sequence["PlannedRun"], console: Console
) -> None:
    from landscape.experiment.planning import edited_since

    taken = {job.folder for job in claimed}
    skipped = [job for job in jobs if job.folder not in taken]
    states = _states(skipped)
    counts = Counter(state.status for state in states)
    others = "".join(f", {count} already {status}" for status, count in counts.items())
    console.out(f"This sweep holds {_count(len(jobs))}: {len(claimed)} to do{others}.")
    for job, state in zip(skipped, states, strict=True):
        wanted = job.config["snapshots"]["every"]
        if wanted and state.status in COMPLETE and not job.folder.snapshot_steps():
            console.out(f"{_short(state.path)} ended without snapshots; delete it to get them.")
        if state.status in COMPLETE and (edited := edited_since(job)):
            print(
                f"{_short(state.path)}: warning: the code of {', '.join(edited)} has changed since "
                "it was trained; to train with the new code, delete it or use another runs_dir",
                file=sys.stderr,
            )
    for doubt in {state.error for state in states if state.status == "queued" and state.error}:
        console.out(f"Taken to be still queued, because {doubt}")


def _print_outcome(states: Sequence[RunState], runs_dir: Path, console: Console) -> None:
    from landscape.cli.summary import print_summary

    complete = [state.path for state in states if state.status in COMPLETE]
    print_summary(complete, console)
    for folder in dict.fromkeys(state.path.parent for state in states):
        console.out(f"Results are in {_short(folder)}")
    place = shlex.quote(_short(runs_dir))
    if active := sum(state.status in ACTIVE for state in states):
        console.out(f"Another command has {_count(active)} in hand; see: landscape status {place}")
    elif len(complete) == len(states):
        console.out(f"Draw them with: landscape figures {place} --out figures")


def _print_unfinished(states: Sequence[RunState], failures: Mapping[Path, str]) -> bool:
    """Returns whether there were any. `failures` also has those that a full disk left unstored."""
    unfinished = [state for state in states if state.status not in (*COMPLETE, *ACTIVE)]
    if not unfinished:
        return False
    lines = [f"{len(unfinished)} of {_count(len(states))} did not finish:"]
    for state in unfinished:
        status = "failed" if state.path in failures else state.status
        reason = failures.get(state.path) or state.error or f"at step {state.step}"
        lines.append(f"  {_short(state.path)}: {status}: {reason}")
    statuses = {state.status for state in unfinished}
    if "failed" in statuses:
        lines.append("A failed run's traceback is in its error.txt.")
    if "unreadable" in statuses:
        lines.append("An unreadable run is left as it is; move its folder away to run it afresh.")
    if statuses != {"unreadable"}:
        lines.append("Type the same command again to resume or retry them.")
    print(*lines, sep="\n", file=sys.stderr)
    return True


def _count(runs: int) -> str:
    return f"{runs} run" if runs == 1 else f"{runs} runs"


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
