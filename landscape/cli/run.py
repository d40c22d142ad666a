"""Train one run or a sweep. Type the same command again to finish what is left of it.

landscape run experiment=demo
landscape run norm=none,batch seed=0,1,2 optimizer.lr=0.05 launcher=local
landscape run data=cifar10 model=vgg16 model.width=16 'metrics=[beta_smoothness]'
landscape run +metrics.mine._target_=my_module.my_metric
landscape run norm=none,batch seed=0,1,2 --tuned runs/tuned.yaml
"""

import argparse
import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from rich.console import Console

from landscape.analysis import StudyFolder, find_study
from landscape.cli import summary
from landscape.cli.display import showing_progress
from landscape.cli.options import add_config_dir, add_study
from landscape.errors import InputError
from landscape.experiment.checks import checked
from landscape.experiment.compose import group_options
from landscape.experiment.observer import Observer
from landscape.experiment.sweeps import PlannedSweep, SweepResult, plan_sweep
from landscape.experiment.tuning import compose_sweep
from landscape.results.run import COMPLETE
from landscape.results.secrets import without_secrets
from landscape.results.state import ACTIVE, RunState

_HYDRA_FLAGS = {
    "-cn --config-name": "save it as DIR/experiment/NAME.yaml, and use -cd DIR experiment=NAME",
    "-cp --config-path": "use --config-dir",
    "-p --package -i --info": "use --show-config",
    "-r --run": "leave it out",
    "--hydra-help": "use --help",
}


class _Refused(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *given: Any) -> None:
        parser.error(f"Hydra's {given[-1]} is not supported; {self.const}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="commas make a sweep")
    parser.add_argument("-m", "--multirun", action="store_true", help="accepted; never needed")
    add_config_dir(parser)
    add_study(parser)
    parser.add_argument(
        "--tuned", metavar="FILE", help="train each arm at the values that `landscape tune` chose"
    )
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the runs, and stop")
    parser.add_argument("--show-config", action="store_true", help="print every key, and stop")
    parser.add_argument("-c", "--cfg", metavar="job", help="Hydra's name for --show-config")
    parser.add_argument("--resolve", action="store_true", help="accepted; never needed")
    for flags, advice in _HYDRA_FLAGS.items():
        parser.add_argument(
            *flags.split(), action=_Refused, const=advice, nargs="?", help=argparse.SUPPRESS
        )
    lines = (f"{group}: {', '.join(names)}" for group, names in group_options().items())
    wrapped = (
        textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    ") for line in lines
    )
    parser.epilog = "config groups:\n" + "\n".join(wrapped)


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    if arguments.cfg not in (None, "job"):
        raise InputError(f"--cfg {arguments.cfg} is not supported; use --cfg job, or --show-config")
    study = find_study(arguments.study)
    composed = compose_sweep(arguments.overrides, arguments.tuned, arguments.config_dir, study)
    if arguments.show_config or arguments.cfg:
        configs = [without_secrets(checked(job.config)) for job in composed]
        print("---\n".join(map(OmegaConf.to_yaml, configs)), end="")
        return 0
    sweep = plan_sweep(composed, will_launch=not arguments.dry_run)
    console = Console(highlight=False, markup=False, soft_wrap=True)
    if arguments.dry_run:
        print_plan(sweep, console)
        return 0
    result = sweep.launch(SweepDisplay(console))
    _print_outcome(result, sweep.runs_dir, study, console)
    if not print_unfinished(result.states, result.failures):
        return 0
    return 130 if result.stopped else 1


def print_plan(sweep: PlannedSweep, console: Console) -> None:
    """List the sweep's runs, each with its status."""
    for state in sweep.states():
        console.out(f"{state.status if state.path.exists() else 'new':12}{short_path(state.path)}")
    console.out(_count(len(sweep.runs)))


class SweepDisplay(Observer):
    """Shows a sweep's progress and messages on a `console`."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def starting(self, to_do: int, skipped: Sequence[RunState]) -> None:
        counts = Counter(state.status for state in skipped)
        others = "".join(f", {count} already {status}" for status, count in counts.items())
        self.note(f"This sweep holds {_count(to_do + len(skipped))}: {to_do} to do{others}.")

    def note(self, text: str, run: Path | None = None) -> None:
        self._console.out(f"{short_path(run)} {text}" if run else text)

    def warn(self, text: str, run: Path) -> None:
        print(f"{short_path(run)}: warning: {text}", file=sys.stderr)

    def watching(self, look: Callable[[], Sequence[RunState]]) -> AbstractContextManager[None]:
        return showing_progress(look, self._console)


def _print_outcome(
    result: SweepResult, runs_dir: Path, study: StudyFolder, console: Console
) -> None:
    states = result.states
    complete = [state.path for state in states if state.status in COMPLETE]
    summary.print_summary(complete, console, study)
    for folder in dict.fromkeys(state.path.parent for state in states):
        console.out(f"Results are in {short_path(folder)}")
    place = shlex.quote(short_path(runs_dir))
    if active := sum(state.status in ACTIVE for state in states):
        console.out(f"Another command has {_count(active)} in hand; see: landscape status {place}")
    elif len(complete) == len(states):
        command = shlex.join([short_path(runs_dir), *study.options])
        console.out(f"Draw them with: landscape figures {command} --out figures")


def print_unfinished(states: Sequence[RunState], failures: Mapping[Path, str]) -> bool:
    """List the runs that did not finish, and return whether there were any.

    `failures` also has those that a full disk left unstored.
    """
    unfinished = [state for state in states if state.status not in (*COMPLETE, *ACTIVE)]
    if not unfinished:
        return False
    lines = [f"{len(unfinished)} of {_count(len(states))} did not finish:"]
    for state in unfinished:
        status = "failed" if state.path in failures else state.status
        reason = failures.get(state.path) or state.error or f"at step {state.step}"
        lines.append(f"  {short_path(state.path)}: {status}: {reason}")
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


def short_path(path: Path) -> str:
    """Relative to the working folder, if it lies in that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
