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
import textwrap
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import OmegaConf
from rich.console import Console

from landscape.cli.checks import checked
from landscape.cli.compose import compose_jobs, group_options
from landscape.errors import InputError
from landscape.results.files import discard_lock, lock_for
from landscape.results.queue import Sweep, sweeps_folder
from landscape.results.run import COMPLETE
from landscape.results.state import ACTIVE, RunState, states_of

if TYPE_CHECKING:
    from landscape.cli.plan import Job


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
    from landscape.cli.launch import Launcher
    from landscape.cli.plan import claim, plan
    from landscape.cli.supervise import supervise

    launcher, runs_dir = Launcher(composed[0].launcher), Path(configs[0]["runs_dir"])
    launcher.check()
    jobs = plan(composed, runs_here=launcher.kind != "slurm")
    console = Console(highlight=False, markup=False, soft_wrap=True)
    if arguments.dry_run:
        for job, state in zip(jobs, _states(jobs), strict=True):
            console.out(
                f"{state.status if job.folder.path.exists() else 'new':12}{_short(state.path)}"
            )
        console.out(_count(len(jobs)))
        return 0

    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    sweep = Sweep(sweeps_folder(runs_dir) / name)
    sweep.path.mkdir(parents=True)
    with lock_for(sweep.path):
        claimed = claim(jobs, sweep)
        _announce(jobs, claimed, console)
        failures = supervise(launcher, claimed, sweep, len(jobs), console) if claimed else {}
    stopped = sweep.stop_request.exists()
    discard_lock(sweep.path)
    if not sweep.logs.exists():
        shutil.rmtree(sweep.path)
    return _conclude(_states(jobs), failures, runs_dir, stopped, console)


def _states(jobs: Sequence["Job"]) -> list[RunState]:
    return states_of(job.folder.result for job in jobs)


def _announce(jobs: Sequence["Job"], claimed: Sequence["Job"], console: Console) -> None:
    skipped = [job for job in jobs if job not in claimed]
    states = _states(skipped)
    counts = Counter(state.status for state in states)
    others = "".join(f", {count} already {status}" for status, count in counts.items())
    console.out(f"This sweep holds {_count(len(jobs))}: {len(claimed)} to do{others}.")
    for job, state in zip(skipped, states, strict=True):
        wanted = job.config["snapshots"]["every"]
        if wanted and state.status in COMPLETE and not job.folder.snapshot_steps():
            console.out(f"{_short(state.path)} ended without snapshots; delete it to get them.")


def _conclude(
    states: Sequence[RunState],
    failures: Mapping[Path, str],
    runs_dir: Path,
    stopped: bool,
    console: Console,
) -> int:
    from landscape.cli.summary import print_summary

    print_summary([state.path for state in states if state.status in COMPLETE], console)
    for folder in dict.fromkeys(state.path.parent for state in states):
        console.out(f"Results are in {_short(folder)}")
    unfinished = [state for state in states if state.status not in (*COMPLETE, *ACTIVE)]
    if not unfinished:
        console.out(
            f"Draw them with: landscape figures {shlex.quote(_short(runs_dir))} --out figures"
        )
        return 0
    errors = Console(stderr=True, highlight=False)
    errors.out(f"{len(unfinished)} of {_count(len(states))} did not finish:")
    for state in unfinished:
        reason = failures.get(state.path) or state.error or f"at step {state.step}"
        errors.out(f"  {_short(state.path)}: {state.status}: {reason}")
    if any(state.status == "failed" for state in unfinished):
        errors.out("A failed run's traceback is in its error.txt.")
    errors.out("Type the same command again to resume or retry them.")
    return 130 if stopped else 1


def _count(runs: int) -> str:
    return f"{runs} run" if runs == 1 else f"{runs} runs"


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
