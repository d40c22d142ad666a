"""Draw a run's path over the loss on its principal plane, from what snapshots.every kept.

    landscape plane RUN points=31 mode=eval

It writes plane.png, and the numbers as plane.npz, into the run's folder.

  points=21       per axis
  mode=train      train: each batch's own statistics. eval: running ones, recomputed at each point
  split=train     train or test
  batches=8       of the run's batch size; null for the whole split
  device=auto
  data.path=      where the data is now, if it has moved
"""

import argparse

from landscape.cli import options

_KEYS = ("points", "mode", "split", "batches", "device", "data.path")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    options.add_run_and_overrides(parser)


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    import numpy as np

    from landscape.cli.slices import parse_slice
    from landscape.cli.stored import for_each_run
    from landscape.experiment.planes import principal_plane
    from landscape.experiment.stored import Access
    from landscape.plotting.checkpoint import plot
    from landscape.results.folder import RunFolder

    settings, place = parse_slice(arguments.overrides, _KEYS)
    access = Access(arguments.study, arguments.trust)

    def draw(folder: RunFolder) -> None:
        plane = principal_plane(folder, settings, place["device"], place["data.path"], access)
        np.savez(folder.path / "plane.npz", mode=plane.attrs["mode"], **plane)
        plot(plane).savefig(picture := folder.path / "plane.png", dpi=200)
        print(picture)

    return for_each_run("plane", arguments.run, draw)
