"""A data set's batches, the same at every pass, of which one at a time is in memory."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from tempfile import TemporaryFile
from types import FunctionType
from typing import Any

import numpy as np
from torch import Tensor

from landscape.errors import InputError
from landscape.probing.batches.loaders import counted, generators_of
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.randomness import RandomState


class HeldBatches(Sequence[Any]):
    """A sequence of batches. Each read gives a new copy, and tells `on_read` its index."""

    def __init__(
        self,
        read: Callable[[int], Any],
        count: int,
        on_read: Callable[[int, int], None] = lambda index, count: None,
    ) -> None:
        self._read, self._count, self._on_read = read, count, on_read
        self.examples: list[int] = []
        """How many each batch has, if their loader has said so."""
        self.sizes: list[float] | None = None
        """What each counts for, once that is known."""

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        place = range(self._count)[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        self._on_read(place, self._count)
        return self._read(place)

    def padded(self, count: int) -> "HeldBatches":
        """Filled up to `count` batches, by starting again."""
        return HeldBatches(lambda index: self[index % len(self)], count)


def hold_still(
    batches: Iterable[Any], on_read: Callable[[int, int], None] = lambda index, count: None
) -> HeldBatches:
    """A list stays where it is. Anything else is read once, into a temporary file, so that its
    shuffling and augmentation are drawn once, whichever process or generator draws them.
    """
    if isinstance(batches, Tensor | np.ndarray | Mapping | str) or not isinstance(
        batches, Iterable
    ):
        raise InputError(
            f"batches must be a list of batches or a DataLoader, not a {type(batches).__name__}. "
            "For one batch, pass [batch]"
        )
    if isinstance(batches, list | tuple):
        return HeldBatches(lambda index: copy_of(batches[index]), len(batches), on_read)
    spool, examples = _Spool(), list[int]()
    with RandomState(generators_of(batches)).replayed():
        for batch in counted(batches, examples):
            spool.append(copy_of(batch))  # a view would take all that it is cut from
    held = HeldBatches(spool.read, len(spool.offsets), on_read)
    held.examples = examples
    return held


class _Spool:
    """Classes and functions stay in memory, since pickle cannot name those that are local."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.offsets: list[int] = []
        code: dict[int, Any] = {}

        class Writer(pickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                if not isinstance(value, type | FunctionType):
                    return None
                code[id(value)] = value
                return id(value)

        class Reader(pickle.Unpickler):
            def persistent_load(self, key: int) -> Any:
                return code[key]

        self._writer, self._reader = Writer, Reader

    def append(self, batch: Any) -> None:
        self.offsets.append(self._file.tell())
        try:
            self._writer(self._file).dump(batch)
        except OSError as error:
            error.add_note("The loader's batches go to a temporary file; TMPDIR says where.")
            raise

    def read(self, index: int) -> Any:
        self._file.seek(self.offsets[index])
        return self._reader(self._file).load()
