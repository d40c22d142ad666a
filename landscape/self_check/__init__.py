"""Whether the promises, and resuming, hold on this machine. `landscape check` shows it."""

from landscape.self_check.checks import Outcome, run_checks

__all__ = ["Outcome", "run_checks"]
