"""The deep linear network's regression problem."""

import numpy as np
import torch

from landscape.data.dataset import Dataset, Split, fingerprint
from landscape.data.seeding import generator
from landscape.data.tasks import Regression
from landscape.errors import InputError

SAMPLES, DIMENSIONS = 1000, 10


def regression(path: str | None = None, seed: int = 0) -> Dataset:
    """Inputs x and targets Ax, with x and A standard normal."""
    if path is not None:
        raise InputError("data=regression is generated and reads no files; leave out data.path")
    random = generator(seed, "regression")
    inputs = random.standard_normal((SAMPLES, DIMENSIONS))
    matrix = random.standard_normal((DIMENSIONS, DIMENSIONS))
    return Dataset(
        name="Gaussian linear regression",
        # The last bits of a draw or a matrix product vary with the hardware, so they stay out.
        fingerprint=fingerprint(inputs.astype(np.float32), matrix.astype(np.float32)),
        train=Split(torch.from_numpy(inputs), torch.from_numpy(inputs @ matrix.T)),
        test=None,
        task=Regression(DIMENSIONS),
    )
