"""Add metrics to runs that have ended, at the steps that snapshots.every kept.

    landscape measure RUN 'metrics=[sharpness]'
    landscape measure RUN 'metrics=[beta_smoothness]' 'measure.multiples=[0.01,1]'
    landscape measure RUN +metrics.mine._target_=my_module.my_metric

Each step is taken again from its snapshot, so the values are those of a live measurement.
A run without snapshots is measured once, at its last checkpoint.
Besides metrics.* and measure.*, it takes device, threads and data.path.
"""

import argparse

from landscape.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    options.add_run_and_overrides(parser)
    options.add_config_dir(parser)


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from landscape.cli.stored import for_each_run
    from landscape.experiment.replay import add_metrics, check_overrides
    from landscape.experiment.stored import Access
    from landscape.results.folder import RunFolder

    check_overrides(arguments.overrides)
    access = Access(arguments.study, arguments.trust)

    def measure(folder: RunFolder) -> None:
        for line in add_metrics(folder, arguments.overrides, arguments.config_dir, access):
            print(line)

    return for_each_run("measure", arguments.run, measure)
