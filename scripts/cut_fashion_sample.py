"""Cut the bundled sample from Fashion-MNIST: the first 600 + 100 images of each class.

python scripts/cut_fashion_sample.py [FOLDER_OF_IDX_FILES]
"""

import argparse
from pathlib import Path

import numpy as np

from landscape.data import Split, fashion_mnist
from landscape.data.catalogue import SAMPLE


def first_of_each_class(split: Split, count: int) -> tuple[np.ndarray, np.ndarray]:
    images, labels = split.inputs[:, 0].numpy(), split.targets.numpy()
    chosen = [np.flatnonzero(labels == label)[:count] for label in np.unique(labels)]
    rows = np.sort(np.concatenate(chosen))
    return images[rows], labels[rows].astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", help="the IDX files; downloaded if left out")
    parser.add_argument("--out", type=Path, default=SAMPLE)
    arguments = parser.parse_args()

    full = fashion_mnist(arguments.path)
    if full.name != "Fashion-MNIST" or full.test is None:
        parser.error(f"these files hold {full.name}, not Fashion-MNIST as published")
    x_train, y_train = first_of_each_class(full.train, 600)
    x_test, y_test = first_of_each_class(full.test, 100)
    np.savez_compressed(
        arguments.out, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test
    )


if __name__ == "__main__":
    main()
