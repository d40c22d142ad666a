"""Random numbers that depend on their arguments alone."""

import zlib
from numbers import Integral

import numpy as np

from landscape.errors import InputError


def generator(seed: int, purpose: str, epoch: int = 0) -> np.random.RandomState:
    """An independent stream for each seed, purpose and epoch."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"a seed is a whole number from 0 up, not {seed!r}")
    # RandomState's draws are frozen across NumPy versions; Generator's are not.
    return np.random.RandomState(np.random.PCG64([zlib.crc32(purpose.encode()), epoch, seed]))
