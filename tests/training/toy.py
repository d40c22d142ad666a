"""A user's module: a tiny net that draws from every generator, and a metric that a test steers.

Workers import it from their working directory, where the test also leaves its orders as files.
"""

import os
import random
import select
import signal
import sys
import time
from pathlib import Path

import numpy as np
from torch import nn

GATE_STEP = 4
ABSENT = Path("private notes", "absent.txt")


class Jitter(nn.Module):
    def forward(self, x):
        return x * (1 + 0.1 * (random.random() + np.random.normal())) if self.training else x


def net(input_shape, outputs, norm, noise):
    convolution = nn.Conv2d(input_shape[0], 2, 3, stride=2, padding=1)
    middle = [norm(2, 2), noise(), nn.Tanh(), Jitter(), nn.Dropout(0.2), nn.Flatten()]
    return nn.Sequential(convolution, *middle, nn.Linear(32, outputs))


def gate(probe, seed):
    if probe.step == GATE_STEP:
        if Path(f"fail-{seed}").exists():
            ABSENT.absolute().read_text()
        if Path(f"exit-{seed}").exists():
            sys.exit("the metric gave up")
        if Path(f"hold-{seed}").exists():
            _hold(Path(f"hold-{seed}"), Path(f"held-{seed}"))
        if Path(f"crash-{seed}").exists():
            os.kill(os.getpid(), signal.SIGKILL)
    return probe.step


def _hold(order, notice):
    """Wait until the order is withdrawn or a signal comes. Each order holds one process."""
    signals, sink = os.pipe2(os.O_NONBLOCK)
    previous = signal.set_wakeup_fd(sink)
    order.rename(notice)
    while notice.exists():
        ready, _, _ = select.select([signals], [], [], 0.02)
        if ready and os.read(signals, 1)[0] != signal.SIGCONT:  # Slurm sends that one first
            break
    else:
        time.sleep(0.25)  # a worker looks for a stop request five times a second
    signal.set_wakeup_fd(previous)
