"""Test on this machine that measuring changes nothing, its numbers are right, and runs resume.

landscape check
landscape check device=cuda
srun --gpus=1 landscape check device=cuda

It takes about a minute, and exits with 1 if a check fails. Paste its output into a bug report.
"""

import argparse
import platform
import time
from typing import TYPE_CHECKING

from landscape.errors import InputError

if TYPE_CHECKING:
    import torch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    parser.add_argument(
        "overrides", nargs="*", metavar="device=DEVICE", help="auto (default), cpu, cuda or cuda:N"
    )


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from landscape.self_check import run_checks
    from landscape.training.device import choose_device

    name = "auto"
    for override in arguments.overrides:
        key, _, name = override.partition("=")
        if key != "device":
            raise InputError(f"cannot read {override!r}; the only key is device, as in device=cuda")
    device = choose_device(name)
    for key, value in _describe(device).items():
        print(f"{key:10}{value}")
    print(flush=True)
    start, passed = time.monotonic(), []
    for outcome in run_checks(device):
        passed.append(outcome.passed)
        mark = "ok" if outcome.passed else "FAILED"
        print(f"{mark:8}{outcome.check:34}{outcome.network:13}{outcome.evidence}", flush=True)
    print(f"\n{sum(passed)} of {len(passed)} checks passed, in {time.monotonic() - start:.0f} s.")
    return 0 if all(passed) else 1


def _describe(device: "torch.device") -> dict[str, str]:
    import torch

    from landscape.probing.recording.provenance import describe_environment

    environment = describe_environment(device)
    lines = environment["versions"] | {"system": platform.platform()}
    if device.type == "cuda":
        lines["CUDA"] = f"{torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
    hardware = f"{device} ({environment['hardware']})"
    return lines | {"device": hardware, "threads": environment["threads"]}
