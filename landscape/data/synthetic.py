"""The deep linear network's regression problem."""

import numpy as np
import torch

from landscape.data.dataset import Dataset, Split, fingerprint
from landscape.data.seeding import generator
from landscape.data.tasks import Regression
from landscape.errors import InputError

SAMPLES, DIMENSIONS = 1000, 10


def regression(
    path: str | None = None, seed: int = 0, targets: str = "gaussian", run_seed: int = 0
) -> Dataset:
    """Standard normal inputs x, and targets Ax.

    With `gaussian` targets, A is standard normal and all runs share it. With `uniform`, its
    entries are from U(0, 1), and each `run_seed` draws its own.
    """
    if path is not None:
        raise InputError(
            "data=regression is generated and reads no files; leave out data.path. If another "
            "experiment needs the path, give that one a command of its own"
        )
    if targets not in ("gaussian", "uniform"):
        raise InputError(f"data.targets must be gaussian or uniform, not {targets!r}")
    random = generator(seed, "regression")
    inputs = random.standard_normal((SAMPLES, DIMENSIONS))
    if targets == "gaussian":
        name = "Gaussian linear regression"
        matrix = first_matrix = random.standard_normal((DIMENSIONS, DIMENSIONS))
    else:
        name = "Linear regression, a uniform target per seed"
        matrix, first_matrix = _uniform_matrix(seed, run_seed), _uniform_matrix(seed, 0)
    return Dataset(
        name=name,
        # The seeds of one arm need one fingerprint. The last bits of a draw or a matrix product
        # vary with the hardware, so they stay out.
        fingerprint=fingerprint(inputs.astype(np.float32), first_matrix.astype(np.float32)),
        train=Split(torch.from_numpy(inputs), torch.from_numpy(inputs @ matrix.T)),
        test=None,
        task=Regression(DIMENSIONS),
    )


def _uniform_matrix(seed: int, run_seed: int) -> np.ndarray:
    return generator(seed, "uniform target", run_seed).random_sample((DIMENSIONS, DIMENSIONS))
