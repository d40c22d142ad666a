"""Data sets as tensors, and batches as a function of seed and step."""

from landscape.data.batches import Batches
from landscape.data.catalogue import cifar10, cifar100, fashion_mnist, fashion_sample, images
from landscape.data.dataset import Dataset, Split
from landscape.data.lines import text
from landscape.data.masking import MaskedBytes
from landscape.data.synthetic import regression
from landscape.data.tasks import Classification, Regression, Task
from landscape.data.validation import with_validation

__all__ = [
    "Batches",
    "Classification",
    "Dataset",
    "MaskedBytes",
    "Regression",
    "Split",
    "Task",
    "cifar10",
    "cifar100",
    "fashion_mnist",
    "fashion_sample",
    "images",
    "regression",
    "text",
    "with_validation",
]
