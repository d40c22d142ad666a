"""Hold a part of the training data out, to tune on."""

from dataclasses import replace

import numpy as np
import torch

from landscape.data.dataset import Dataset, Split, fingerprint
from landscape.data.image_files.pixels import statistics
from landscape.data.seeding import generator
from landscape.data.tasks import Classification
from landscape.errors import InputError


def with_validation(dataset: Dataset, share: float) -> Dataset:
    """The data set with `share` of its training examples moved into a validation split.

    The examples are random, but always the same, and each class gives its share of them. Images
    are standardised by those that remain. A data set that has a validation split stays as it is.
    """
    if dataset.validation:
        return dataset
    total = len(dataset.train)
    count = round(share * total)
    if not 0 < count < total:
        raise InputError(
            f"data.validation={share:g} would hold out {count:,} of the {total:,} training "
            f"examples of {dataset.name}"
        )
    order = torch.from_numpy(generator(0, "validation").permutation(total))
    if isinstance(dataset.task, Classification) and dataset.train.targets.ndim == 1:
        order = order[dataset.train.targets[order].argsort(stable=True)]
    is_held = torch.zeros(total, dtype=torch.bool)
    is_held[order[(2 * torch.arange(count) + 1) * total // (2 * count)]] = True  # evenly spaced
    train, validation = (
        Split(dataset.train.inputs[rows], dataset.train.targets[rows])
        for rows in (~is_held, is_held)
    )
    return replace(
        dataset,
        name=f"{dataset.name}, {100 * share:g}% held out",
        fingerprint=fingerprint(np.frombuffer(f"{dataset.fingerprint} {count}".encode(), np.uint8)),
        train=train,
        validation=validation,
        pixels=dataset.pixels and statistics(train.inputs.permute(0, 2, 3, 1).numpy()),
    )
