"""Compute a filter-normalised loss slice around a run's weights, in its surfaces/ folder.

    landscape surface runs/demo                     every run there, at its last saved step
    landscape surface RUN dimensions=1 points=51 mode=eval

  step=null       a snapshot's step, or the last saved one
  dimensions=2    1 or 2
  points=21       per axis
  extent=1.0      each axis runs from -extent to extent, in filter norms
  mode=train      train: each batch's own statistics. eval: running ones, recomputed at each point
  recompute=true  false keeps the running statistics of the centre
  biases=fixed    fixed or moved; a normaliser's β is a bias
  gains=fixed     fixed or moved; a normaliser's γ
  split=train     train or test
  batches=8       of the run's batch size; null for the whole split
  seed=0          of the directions
  device=auto
  data.path=      where the data is now, if it has moved

The same command continues a slice that was interrupted.
"""

import argparse

from landscape.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    options.add_run_and_overrides(parser)


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from landscape.cli.slices import compute_slice, parse_slice
    from landscape.cli.stored import for_each_run
    from landscape.experiment.stored import Access
    from landscape.results.folder import RunFolder

    settings, place = parse_slice(arguments.overrides)
    access = Access(arguments.study, arguments.trust)

    def compute(folder: RunFolder) -> None:
        print(compute_slice(folder, settings, place, access))

    return for_each_run("surface", arguments.run, compute)
