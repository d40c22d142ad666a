"""The arguments that several subcommands take."""

import argparse
from pathlib import Path


def add_runs(parser: argparse.ArgumentParser) -> None:
    """The folder of runs to read."""
    parser.add_argument(
        "runs", nargs="?", default="runs", type=path, metavar="RUNS", help="default: runs"
    )


def add_run_and_overrides(parser: argparse.ArgumentParser) -> None:
    """The arguments of a command that builds stored runs again."""
    parser.add_argument("run", type=path, metavar="RUN", help="a run's folder, or one with several")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    add_study(parser)
    parser.add_argument(
        "--trust",
        action="store_true",
        help="also call targets that are not landscape's, torch's, the study's or in this folder",
    )


def add_study(parser: argparse.ArgumentParser) -> None:
    """The option `--study`."""
    parser.add_argument(
        "--study",
        type=path,
        metavar="DIR",
        help="default: the working directory if it has a landscape.toml, else the built-in study",
    )


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    """The option `--config-dir`."""
    parser.add_argument(
        "-cd",
        "--config-dir",
        type=Path,
        metavar="DIR",
        help="your own config groups, such as DIR/metrics/mine.yaml (or set LANDSCAPE_CONFIG_DIR)",
    )


def path(text: str) -> Path:
    """A typed path, with `~` expanded."""
    return Path(text).expanduser()
