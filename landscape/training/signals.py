"""Turn a signal into a request to stop at the next step boundary."""

import os
import signal
from collections.abc import Callable
from types import FrameType
from typing import Any

from landscape.probing.tensors.signals import never_deferred

TIME_LIMIT_SIGNAL = signal.Signals["SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2")]
"""What submitit has Slurm send before the time limit."""
# Ctrl-C; scancel and pre-emption; a closed terminal.
STOP_SIGNALS = tuple({signal.SIGINT, signal.SIGTERM, signal.SIGHUP, TIME_LIMIT_SIGNAL})


class StopSignals:
    """While entered, `received` notes the first signal. A second Ctrl-C stops at once."""

    def __init__(self, on_signal: Callable[[], object] = lambda: None) -> None:
        self.received: signal.Signals | None = None
        self._on_signal = on_signal
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "StopSignals":
        for number in STOP_SIGNALS:
            under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
            if not under_nohup:
                self._previous[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def pass_on(self) -> None:
        """Hand the signal to its earlier handler: submitit's requeues the job."""
        if self.received and callable(handler := self._previous[self.received]):
            handler(self.received, None)

    @never_deferred
    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = self.received or signal.Signals(number)
        self._on_signal()
