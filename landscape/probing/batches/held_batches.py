"""A data set's batches, the same at every pass, of which one at a time is in memory."""

import dataclasses
import math
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from tempfile import TemporaryFile
from types import FunctionType
from typing import Any

import numpy as np
from torch import Tensor

from landscape.errors import InputError
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.randomness import RandomState


class HeldBatches(Sequence[Any]):
    """Each read gives a new copy, and tells `on_read` its index."""

    def __init__(
        self,
        read: Callable[[int], Any],
        count: int,
        on_read: Callable[[int, int], None] = lambda index, count: None,
    ) -> None:
        self._read, self._count, self._on_read = read, count, on_read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        place = range(self._count)[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        self._on_read(place, self._count)
        return self._read(place)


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
    spool = _Spool()
    with RandomState(generators_of(batches)).replayed():
        for batch in batches:
            spool.append(copy_of(batch))  # a view would take all that it is cut from
    return HeldBatches(spool.read, len(spool.offsets), on_read)


def sizes_of(batches: HeldBatches, size_of: Callable[[Any], Any]) -> list[float]:
    if not batches:
        raise InputError("there are no batches; an iterator can be read only once")
    sizes = [float(size_of(batch)) for batch in batches]
    for index, size in enumerate(sizes):
        if not 0 < size < math.inf:
            raise InputError(
                f"batch {index} has the weight {size:g}. It must be above 0: leave out a batch "
                "that has nothing to average"
            )
    return sizes


def generators_of(loader: Any) -> list[Any]:
    """Those of its own that a `DataLoader` shuffles with."""
    batch_sampler = getattr(loader, "batch_sampler", None)
    holders = (loader, getattr(loader, "sampler", None), getattr(batch_sampler, "sampler", None))
    found = (getattr(holder, "generator", None) for holder in holders)
    return [generator for generator in found if hasattr(generator, "get_state")]


def examples_in(batch: Any) -> int:
    """The length of the first axis of the batch's tensors."""
    lengths = set(_lengths(batch))
    if len(lengths) != 1:
        found = f"tensors of the lengths {sorted(lengths)}" if lengths else "no tensor"
        raise InputError(
            f"a batch has {found}, so its examples cannot be counted. In landscape.measure, pass "
            "weight=, a function that gives the number of terms that a batch's loss averages"
        )
    return lengths.pop()


def _lengths(value: Any) -> Iterator[int]:
    if isinstance(value, Tensor | np.ndarray):
        yield from value.shape[:1]
    elif dataclasses.is_dataclass(value):
        yield from _lengths([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _lengths(item)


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
