"""Write and read result files; find runs and tell their state. Never imports torch."""

from landscape.results.find import find_results, open_runs
from landscape.results.frames import to_frame
from landscape.results.hdf5 import FORMAT_VERSION, ResultError
from landscape.results.rows import Labelled, labelled
from landscape.results.run import Run, open_run
from landscape.results.table import Table
from landscape.results.writer import RunWriter

__all__ = [
    "FORMAT_VERSION",
    "Labelled",
    "ResultError",
    "Run",
    "RunWriter",
    "Table",
    "find_results",
    "labelled",
    "open_run",
    "open_runs",
    "to_frame",
]
